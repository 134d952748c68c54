"""`souveraine up` and `serve`: starting, restarting and stopping an installation's processes."""
