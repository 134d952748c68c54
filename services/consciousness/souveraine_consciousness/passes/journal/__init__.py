"""The journal pass: copies every exchange into the agent's memory. It needs no model and has no flag."""
