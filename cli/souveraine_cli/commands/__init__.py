"""One module per command or group of commands, each registered in `main`."""
