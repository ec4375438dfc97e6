"""Mounts, and the one path by which every change becomes a commit."""
