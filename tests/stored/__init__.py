"""Small stores as each format wrote them. docs/storage.md says when to add one."""
