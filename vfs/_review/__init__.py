"""Proposals: an agent's changes, held until a person decides."""
