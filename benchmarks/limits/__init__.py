"""Each documented limit, tried at its size, just past it and far past it."""
