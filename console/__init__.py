"""The `vfs` command, and in `vfs.console.web` the web console."""

__all__: list[str] = []
