"""The examples in the manual run."""

import re
import subprocess

from svmd.examples import EXAMPLES, csv_text
from tests.support.manual import ROOT
from tests.support.server import SVMD


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_examples_run(start_server, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SVMD_URL", start_server(job_workers=1).url)
    monkeypatch.chdir(tmp_path)
    script = "\n".join([f'svmd() {{ "{SVMD}" "$@"; }}', *blocks("command-line.md", "sh")])
    ran = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 501

    for name in EXAMPLES:
        (tmp_path / f"{name}.csv").write_text(csv_text(name))
    exec("\n".join(blocks("client.md", "python")), {})
    assert "422 unknown_column" in capsys.readouterr().out
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")
