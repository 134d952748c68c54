"""Runs the passes: claims their jobs, calls their handlers and deals with their failures."""
