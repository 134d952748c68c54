"""Code that runs inside the sandbox, where this folder is the only one of the server's that can be imported.

A program here has a `main` that takes a job and returns a report, both JSON. Slow imports wait until needed.
"""
