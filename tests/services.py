"""Real servers for the tests and benchmarks: private, on loopback, and gone afterwards."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

# Outside the checkout, because Postgres runs as another user when the tests run as root.
CONDA_PREFIX = Path(tempfile.gettempdir(), f"vfs-test-services-{os.getuid()}")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [*debian, os.environ.get("PATH", ""), "/usr/sbin", CONDA_PREFIX / "bin"]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    return Path(found) if found else None


def install_missing(programs):
    """Get each missing program's package from conda-forge, if a client for it is present."""
    missing = [package for program, package in programs.items() if not find_program(program)]
    client = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if missing and client:
        verb = "install" if (CONDA_PREFIX / "conda-meta").exists() else "create"
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([client, verb, "-q", "-y", "-p", CONDA_PREFIX, *channel, *missing])


def unprivileged():
    """Arguments for `subprocess` that drop root, which Postgres refuses to run as."""
    if os.getuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def private_folder(prefix):
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    if owner := unprivileged():
        os.chown(folder, owner["user"], owner["group"])
    return folder


class Postgres:
    """A server of our own. Without `durable` it skips fsync, which tests do not need."""

    def __init__(self, *, durable=False):
        self.bin = find_program("initdb").resolve().parent
        self.folder = private_folder("vfs-pg-")
        self.password = secrets.token_hex(8)
        self.port = free_port()
        self._durable = durable
        self._process = None

    @staticmethod
    def is_available():
        return find_program("initdb") is not None

    @property
    def url(self):
        return f"postgresql://admin:{self.password}@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        (self.folder / "password").write_text(self.password)
        options = ["-U", "admin", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N"]
        subprocess.run(
            [self.bin / "initdb", "-D", "data", "--no-locale", *options],
            cwd=self.folder,
            check=True,
            capture_output=True,
            **unprivileged(),
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        command = [self.bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port)]
        command += ["-k", self.folder, "-c", "max_connections=200"]
        command += [] if self._durable else ["-c", "fsync=off"]
        log = self.folder / "log"
        with log.open("w") as output:
            self._process = subprocess.Popen(
                command, cwd=self.folder, stdout=output, stderr=output, **unprivileged()
            )
        deadline = time.monotonic() + 60
        # Its own log, since another process could have taken the port.
        while "ready to accept connections" not in log.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Postgres did not start:\n{log.read_text()}")
            time.sleep(0.02)

    def stop(self):
        """At once, as in a crash."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
            self._process = None

    def psql(self, sql, *, url=None, check=True):
        command = [find_program("psql"), "-XqAt", "-v", "ON_ERROR_STOP=1", url or self.url]
        done = subprocess.run(command, input=sql, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(done.stderr)
        return done.stdout.strip() if check else done


if __name__ == "__main__":
    install_missing({"initdb": "postgresql", "rg": "ripgrep"})
