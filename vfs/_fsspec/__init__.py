"""The workspace as an fsspec filesystem."""
