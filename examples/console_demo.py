"""Fills a store with a made-up team's memory, to try the web console on.

python examples/console_demo.py demo.db && vfs --store demo.db serve
python examples/console_demo.py --screenshot docs/console.png
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import vfs
from vfs.agent_tools import Toolkit


def fill(store: str) -> None:
    dana, mei = (
        vfs.connect(store, org="acme", agent="recruiter", user=user) for user in ("dana", "mei")
    )
    dana.import_from(Path(__file__).parent / "recruiter", reason="First version")

    dana.conversations.append(
        "monday", "user", "Five is too many to read. Three at most, and rank them.", name="Dana"
    )
    dana.conversations.append("monday", "assistant", "Understood: three candidates, best first.")
    Toolkit(dana, "monday").call(
        "edit",
        path="/AGENTS.md",
        old="at most five candidates.",
        new="at most three candidates, best first.",
        reason="Dana wants shorter, ranked shortlists",
    )

    mei.conversations.append("tuesday", "user", "我在台北，面試請排在下午。", name="Mei")
    Toolkit(mei, "tuesday").call(
        "append",
        path="/user/AGENTS.md",
        content="- 面試排在台北時間的下午。\n",
        reason="Mei takes interviews in the afternoon",
    )


def screenshot(file: str) -> None:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        fill(store := str(Path(folder, "demo.db")))
        command = [
            sys.executable,
            "-m",
            "vfs.console",
            "--store",
            store,
            "--actor",
            "Lee",
            "serve",
            "--port",
            "0",
        ]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1040, "height": 1020})
                page.goto(server.stdout.readline().strip())
                page.screenshot(path=file)
            finally:
                server.terminate()


if __name__ == "__main__":
    if len(sys.argv) == 3 and sys.argv[1] == "--screenshot":
        screenshot(sys.argv[2])
    elif len(sys.argv) == 2:
        fill(sys.argv[1])
    else:
        sys.exit(__doc__)
