"""The only client of memfs. Start at `AgentMemory`."""
