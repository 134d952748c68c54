"""The `souveraine` command and the local supervisor."""
