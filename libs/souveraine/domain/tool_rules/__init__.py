"""Letta's tool rules: what they are, which sets are refused, and what they allow at each step. Pure."""
