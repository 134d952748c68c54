"""Pure rules and file formats. Nothing here opens a file, a socket or the store."""
