"""One store for SQLite, Postgres and MySQL. What differs between them is in a `Dialect`."""
