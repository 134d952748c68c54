"""The gateway: the service that clients talk to.

Its layers, each of which imports only those after it: `api`, `http`, `usecases`, `streams`, `schemas`.
"""
