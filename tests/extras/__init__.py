"""The built wheel, with no extra and with each alone: `python -m tests.extras`."""
