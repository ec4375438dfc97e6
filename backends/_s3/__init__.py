"""The S3 store: a log of commits in the bucket, and a SQLite replica to answer from."""
