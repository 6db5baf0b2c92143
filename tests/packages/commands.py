import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BAZELW = ROOT / "bazelw"


def first_block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def run(*command, cwd, succeeds=True, **environment):
    """Returns all that the command printed."""
    result = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert (result.returncode == 0) == succeeds, result.stdout[-8000:]
    return result.stdout
