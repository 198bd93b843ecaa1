"""The manual's own commands, for tests that run them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def command(page, start):
    """The one shell block on a page under docs/ that starts like this."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    (block,) = (block for block in blocks if block.startswith(start))
    return block
