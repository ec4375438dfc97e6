"""The parts of the deepagents adapter."""
