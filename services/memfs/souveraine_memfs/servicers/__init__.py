"""The gRPC services, one to a module."""
