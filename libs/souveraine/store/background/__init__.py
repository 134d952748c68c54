"""The tables of the background passes, the inbox and the scheduler."""
