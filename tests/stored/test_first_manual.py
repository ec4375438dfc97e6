"""Every program in the first release's manual still runs, and prints what that manual says."""

import difflib
import re
import subprocess
import sys

#: What is now worded otherwise, as a diff from that manual. The route "n-grams" has joined
#: "words", which this program does not print. It finds the same passage.
REWORDED = {
    "docs/search.md": [
        "- ['n-grams #2: kyoto, hotel for hotle', 'time #1: dated 2026-06-15 to 2026-06-21']",
        "+ ['time #1: dated 2026-06-15 to 2026-06-21']",
    ]
}


def test_the_programs_of_the_first_manual(release, tmp_path, monkeypatch):
    differences = {}
    for number, page in enumerate(release.pages()):
        blocks = re.findall(r"^```python\n(.*?)^```", release.read(page), re.DOTALL | re.MULTILINE)
        if code := "".join(blocks):
            (folder := tmp_path / str(number)).mkdir()
            monkeypatch.setenv("XDG_DATA_HOME", str(folder / "data"))  # for the default store
            command = [sys.executable, "-c", code]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, f"{page}\n{done.stderr}"
            said = re.findall(r"^# -> (.*)", code, re.MULTILINE)
            diff = difflib.ndiff(said, done.stdout.splitlines())
            differences[page] = [line for line in diff if line[0] in "+-"]
    assert "README.md" in differences
    assert {page: lines for page, lines in differences.items() if lines} == REWORDED
