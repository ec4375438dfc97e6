"""Work on a whole store: copying, checking, purging and expiring, and its tokens."""
