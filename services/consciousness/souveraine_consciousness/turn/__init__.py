"""Answering a message. `worker` claims a run, `loop` takes its steps, and `toolbox` runs its tool calls."""
