"""What docs/api.md says, against a real server."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.conftest import missing
from tests.console.browsing import serving
from vfs.console._api import problems

MANUAL = (Path(__file__).parents[2] / "docs/api.md").read_text()


def test_the_commands_print_what_the_manual_says(sqlite_url):
    for program in ("curl", "jq"):
        shutil.which(program) or missing(program)
    script = "".join(re.findall(r"(?ms)^```sh\n(.*?)^```", MANUAL))
    script = f'vfs() {{ "{sys.executable}" -m vfs.console "$@"; }}\n{script}'
    environment = {"PATH": os.environ["PATH"], "VFS_STORE": sqlite_url}
    with serving(sqlite_url) as address:
        script, replaced = re.subn(r"http://127\.0\.0\.1:8700", address, script)
        assert replaced == 1
        done = subprocess.run(
            ["bash", "-ec", script], env=environment, capture_output=True, text=True
        )
    assert done.stdout.splitlines() == re.findall(r"(?m)^# -> (.*)", script), done.stderr


def test_every_error_code_is_listed_with_its_status():
    rows = re.findall(r"(?m)^\| (\d{3}) \|(.*?)\|", MANUAL)
    listed = {(int(status), code) for status, cell in rows for code in re.findall(r"\w+", cell)}
    assert listed == {*problems._KINDS.values(), *problems._CODES.items()}
