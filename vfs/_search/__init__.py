"""Ranked search: passages, their index, five routes to them, and the fusion of those."""
