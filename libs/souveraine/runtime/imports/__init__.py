"""Reads another assistant's export from the disk, for the command line and for the gateway."""
