"""The beliefs pass: gives each exchange to the belief engine, and ages beliefs and episodes."""
