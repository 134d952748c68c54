"""What a caller can do, as async functions that take a `RequestContext` and know no HTTP.

An `Agent`, `Conversation`, `Run` or the like that is passed in must be the caller's own: look it up through
the context. Failures are raised as `souveraine.errors`.
"""
