"""Scores the memory prompt on a model of your choice."""
