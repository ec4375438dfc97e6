"""What is in memory, what is stale or unused, and what may be wrong. It uses no model."""
