"""The first release, installed from git's history and run in processes of its own."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

COMMIT = "13f25fb"
ROOT = Path(__file__).parents[2]

# Runs each piece of code that it is sent, and answers with the value of a last expression.
_SERVER = """
import ast, json, sys, traceback
import vfs
answers, sys.stdout, names = sys.stdout, sys.stderr, {"vfs": vfs}
for line in sys.stdin:
    code, given = json.loads(line)
    names.update(given)
    try:
        tree = ast.parse(code)
        last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, "<release>", "exec"), names)
        answer = {"value": last and eval(ast.unparse(last), names)}
    except Exception:
        answer = {"error": traceback.format_exc()}
    print(json.dumps(answer, default=str), file=answers, flush=True)
"""


class ReleaseError(Exception):
    """The release raised an exception. This holds its traceback."""


def is_in_history():
    command = ["git", "-C", ROOT, "cat-file", "-e", f"{COMMIT}^{{commit}}"]
    return subprocess.run(command, capture_output=True).returncode == 0


def _git(*arguments):
    return subprocess.check_output(["git", "-C", ROOT, *arguments], encoding="utf-8")


class Release:
    """It shares this environment's dependencies, and is installed in `folder` only once."""

    def __init__(self, folder, scratch):
        self._site = folder / COMMIT
        if not self._site.exists():
            self._install(scratch / "source.tar", folder / f"partial-{os.getpid()}")

    def _install(self, archive, partial):
        _git("archive", "-o", archive, COMMIT)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--no-deps", "--target", partial, archive], check=True)
        try:
            partial.rename(self._site)
        except OSError:
            if not self._site.exists():  # or else another test process was quicker
                raise

    def read(self, path):
        """Return the text of a file in its repository."""
        return _git("show", f"{COMMIT}:{path}")

    def pages(self):
        """Return the paths of its manual's pages."""
        listed = _git("ls-tree", "--name-only", COMMIT, "README.md", "docs/").splitlines()
        return [path for path in listed if path.endswith(".md")]

    def start(self):
        return Process(self._site)


class Process:
    def __init__(self, site):
        self._process = subprocess.Popen(
            [sys.executable, "-c", _SERVER],
            cwd=site,  # which comes first on its path
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert Path(self.run("vfs.__file__")).is_relative_to(site.resolve())

    def run(self, code, **names):
        """Return the last expression's value, as JSON carries it. Names last between calls."""
        print(json.dumps([textwrap.dedent(code), names]), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        if "error" in answer:
            raise ReleaseError(answer["error"])
        return answer["value"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()
