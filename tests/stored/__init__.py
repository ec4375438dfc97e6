"""Small stores as each format wrote them. CONTRIBUTING.md says when to add one."""
