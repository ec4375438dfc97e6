"""`vfs mount`: turns what programs do to a disk into whole changes for the core."""
