"""Letta's shapes: request bodies in, JSON out. They exist nowhere else."""
