"""Runs one command under bubblewrap, and stops it at a limit."""

import json
import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from vfs._entrances.agent import CommandResult
from vfs.agent_tools._sandboxes import usage
from vfs.agent_tools._sandboxes.grants import MEMORY
from vfs.agent_tools._sandboxes.limits import SandboxLimits, past_disk
from vfs.errors import ConfigurationError

NOBODY = 65534

_STARTED = b"\0"  # tells a command that failed from a sandbox that did
_CHECK_SECONDS = 0.05


def program() -> str:
    if (found := shutil.which("bwrap")) is None:
        raise ConfigurationError(
            "LocalSandbox needs Linux and bubblewrap 0.8 or later, and bwrap is not on the PATH. "
            "Install it, as with `apt install bubblewrap`."
        )
    return found


def run(
    grants: list[str],
    variables: Mapping[str, str],
    folder: Path,
    script: Path,
    limits: SandboxLimits,
    growth: Callable[[], float],
) -> CommandResult:
    """`growth` measures how many bytes commands have added to the folder."""
    with _started(_arguments(grants, folder, script, limits), variables) as (process, first):
        output, limit = _watch(process, limits, lambda: _passed(first, limits, growth))
    complaint, started, printed = output.partition(_STARTED)
    if not started and limit is None:
        raise ConfigurationError(
            f"bubblewrap may not run here, so the command was not run. It said: "
            f"{complaint.decode(errors='replace').strip()}\nLocalSandbox needs bubblewrap 0.8 or "
            "later, and the right to make user namespaces, which a container or AppArmor may deny."
        )
    return CommandResult(
        None if limit else process.returncode, printed[: limits.output_bytes], limit
    )


def _arguments(grants: list[str], folder: Path, script: Path, limits: SandboxLimits) -> list[str]:
    if os.geteuid() == 0:
        # No limit on processes binds root, so it only makes the mounts. In a user namespace with
        # no mapping, the command's processes are counted by themselves and can make no other.
        user = "--cap-drop ALL --cap-add CAP_SETUID --cap-add CAP_SETGID"
        become = f"/usr/bin/setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
        become += " /usr/bin/unshare --user"
    else:
        user, become = "--unshare-user --disable-userns", ""
    # The kernel's limits are a little wider than ours. They hold between two of our checks.
    room = limits.disk_bytes + 2**16
    return [
        *f"{user} --unshare-pid --unshare-ipc --unshare-uts --unshare-cgroup-try".split(),
        *"--die-with-parent --new-session --hostname sandbox --proc /proc --dev /dev".split(),
        *f"--perms 1777 --size {room} --tmpfs /tmp".split(),
        *f"--perms 1777 --size {limits.memory_bytes} --tmpfs /dev/shm".split(),
        *grants,
        *("--bind", str(folder), MEMORY, "--chdir", MEMORY),
        *("--dir", "/run", "--ro-bind", str(script), "/run/command"),
        *f"--remount-ro /dev --remount-ro / -- {become} /usr/bin/prlimit --core=0".split(),
        f"--nproc={limits.processes + 8}",
        f"--fsize={room}",
        f"--data={limits.memory_bytes + 4 * 2**30}",  # Programs reserve far more than they use.
        *("/bin/bash", "-c", r"printf '\0'; . /run/command", "bash"),
    ]


@contextmanager
def _started(
    arguments: list[str], variables: Mapping[str, str]
) -> Iterator[tuple["subprocess.Popen[bytes]", int]]:
    """Give bubblewrap and the id of the sandbox's first process. On leaving, all have ended."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as status, ExitStack() as stack:
        try:
            process = subprocess.Popen(
                [program(), "--json-status-fd", str(writing), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=variables,
                pass_fds=[writing],
                cwd="/",
            )
        except OSError as error:
            raise ConfigurationError(f"bubblewrap may not run here: {error}") from error
        finally:
            os.close(writing)
        stack.enter_context(process)
        stack.callback(process.kill)
        if first := json.loads(status.readline() or "{}").get("child-pid", 0):
            with suppress(FileNotFoundError, ProcessLookupError):
                stack.callback(_end, first, os.open(f"/proc/{first}/stat", os.O_RDONLY))
        yield process, first


def _end(first: int, stat: int) -> None:
    """The first process of a namespace ends only once the kernel has ended all the others.

    Its open `stat` file never describes a later process with the same id. A pidfd would do that
    too, but some builds of Python, such as conda's, lack `os.pidfd_open`.
    """
    with suppress(ProcessLookupError):
        while os.pread(stat, 1024, 0).rpartition(b")")[2].split()[0] not in (b"Z", b"X"):
            os.kill(first, signal.SIGKILL)
            time.sleep(0.001)
    os.close(stat)


def _watch(
    process: "subprocess.Popen[bytes]", limits: SandboxLimits, passed: Callable[[], str | None]
) -> tuple[bytes, str | None]:
    """Collect output until the command ends or passes a limit."""
    assert process.stdout is not None
    output, pipe, ready = bytearray(), process.stdout.fileno(), select.poll()
    ready.register(pipe, select.POLLIN)
    deadline, check_at = time.monotonic() + limits.seconds, time.monotonic() + _CHECK_SECONDS
    while True:
        if ready.poll(max(0.0, min(check_at, deadline) - time.monotonic()) * 1000):
            if not (chunk := os.read(pipe, 2**16)):  # bubblewrap holds it open to the end
                process.wait()
                return bytes(output), None
            output += chunk
        limit, now = None, time.monotonic()
        if len(output) > limits.output_bytes + len(_STARTED) and _STARTED in output:
            limit = f"It passed the limit of {limits.output_bytes:,} bytes of output."
        elif now >= deadline:
            limit = f"It passed the limit of {limits.seconds:g} seconds."
        elif now >= check_at:
            limit = passed() if _STARTED in output else None
            check_at = time.monotonic() + _CHECK_SECONDS
        if limit:
            return bytes(output), limit


def _passed(first: int, limits: SandboxLimits, growth: Callable[[], float]) -> str | None:
    used = usage.of_sandbox(first)
    if used.threads > limits.processes:
        return f"It passed the limit of {limits.processes:,} processes and threads."
    if used.memory_bytes > limits.memory_bytes:
        return f"It passed the limit of {limits.memory_bytes:,} bytes of memory."
    return past_disk(limits) if used.temporary_bytes + growth() > limits.disk_bytes else None
