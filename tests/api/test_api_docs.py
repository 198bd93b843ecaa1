"""The examples of the two pages about the API, run as they are written."""

import json
import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_examples_work(shared_server, name, tmp_path):
    text = (DOCS / "api.md").read_text() + (DOCS / "serving.md").read_text()
    text = text.replace(":8000", f":{shared_server.port}").replace("churn", name)
    blocks = re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)
    commands = "".join(block for language, block in blocks if language == "sh")
    script = 'curl() { command curl --noproxy "*" "$@"; echo; }\n' + commands
    output = subprocess.run(["bash", "-ec", script], cwd=tmp_path, check=True, capture_output=True, text=True).stdout
    replies = [json.loads(line) for line in output.splitlines() if line.startswith("{")]

    shown_refusal = next(json.loads(block) for language, block in blocks if language == "json")
    assert [reply for reply in replies if "status" in reply] == [shown_refusal]
    assert {reply["state"] for reply in replies if "state" in reply} == {"succeeded"}
    assert [reply["predictions"] for reply in replies if "predictions" in reply][:2] == [["Yes"], ["b"]]
    assert "tenure,prediction" in output

    (program,) = [block for language, block in blocks if language == "python"]
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[b'Yes' b'No']\n"
