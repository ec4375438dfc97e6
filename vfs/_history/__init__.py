"""The past: versions, blame, undoing and erasing."""
