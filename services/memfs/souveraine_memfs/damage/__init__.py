"""Diagnosis and repair of damaged repositories and keys."""
