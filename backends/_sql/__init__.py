"""One store for SQLite and Postgres. Only `sqlite` and `postgres` know which is in use."""
