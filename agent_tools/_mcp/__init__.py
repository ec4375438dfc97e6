"""The Model Context Protocol: serving a workspace, and using the servers that it lists."""
