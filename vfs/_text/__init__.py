"""Text without storage: lines, edits, diffs, merges and search patterns."""
