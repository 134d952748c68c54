"""The library that all services share. It is internal, except for `souveraine.soul`.

Imports run one way: core, store, runtime, local, domain, settings, and last soul, v1 and errors.
"""
