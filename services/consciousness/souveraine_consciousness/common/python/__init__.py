"""Python in the sandbox: its interpreter, its packages, and the programs that run there."""
