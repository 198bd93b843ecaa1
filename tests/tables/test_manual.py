import json
import subprocess

from tests.support.manual import command


def test_the_manuals_example(shared_server, tmp_path):
    script = command("data.md", "printf").replace("http://127.0.0.1:8000", shared_server.url)
    dataset = json.loads(subprocess.run(["sh", "-ec", script], cwd=tmp_path, capture_output=True, check=True).stdout)
    assert dataset["name"] == "sales"
    assert dataset["preview"][0] == {"day": "2024-01-31T00:00:00", "shop": "01234", "amount": 1234.5}
    assert (dataset["reading"]["separator"], dataset["reading"]["decimal"]) == (";", ",")
    assert [warning["code"] for warning in dataset["warnings"]] == ["skipped_rows"]
