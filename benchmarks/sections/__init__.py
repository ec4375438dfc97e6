"""One module per section. Each has `run(database, workload)`, which yields tables."""
