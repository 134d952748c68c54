"""A process's plumbing: the bus, gRPC, logs, telemetry, secrets and the data folder."""
