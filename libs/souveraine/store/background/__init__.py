"""What the background passes, the inbox and the scheduler keep."""
