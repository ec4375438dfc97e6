"""The memory part of a system prompt, built from committed files."""
