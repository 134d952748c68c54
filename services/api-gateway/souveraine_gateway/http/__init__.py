"""HTTP plumbing that all routes share: middleware, keys, limits, errors and server-sent events."""
