"""The web console's pages. They call the core, and hold no rules about memory."""

LOOPBACK = ("localhost", "127.0.0.1", "::1")
