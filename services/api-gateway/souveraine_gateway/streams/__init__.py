"""Getting a run's frames from the workers, and encoding them as the messages that a client reads."""
