"""Ranked search: passages, their index, the routes that find them, and the sum of their votes."""
