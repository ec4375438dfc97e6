"""Measures vfs against its peers and its speed targets. Run `python -m benchmarks --help`."""
