"""The web console's pages. They call the core, and hold no rules about memory."""
