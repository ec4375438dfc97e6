"""Small rules that every layer shares: paths, globs, ids, limits, time and threads."""
