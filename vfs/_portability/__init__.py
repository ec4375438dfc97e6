"""Bringing an agent in from another harness, and taking it out to one."""
