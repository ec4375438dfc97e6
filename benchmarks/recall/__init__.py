"""How often search finds the right passage."""
