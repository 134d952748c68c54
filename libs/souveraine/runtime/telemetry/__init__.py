"""What operators see of a service: its readiness, its metrics and its traces."""
