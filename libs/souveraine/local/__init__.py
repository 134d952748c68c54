"""Finding and downloading outside programs and models."""
