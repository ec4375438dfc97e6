"""Connecting coding agents."""
