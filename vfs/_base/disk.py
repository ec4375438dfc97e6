"""Writing to the local disk."""

from pathlib import Path


def write_file(file: Path, content: bytes, executable: bool) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    if executable:
        mode = file.stat().st_mode
        file.chmod(mode | (mode & 0o444) >> 2)  # for whoever may read it
