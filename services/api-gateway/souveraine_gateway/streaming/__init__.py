"""From a run's frames to a client's event stream."""
