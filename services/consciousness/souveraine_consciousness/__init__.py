"""The consciousness service: the turn worker and the background passes.

`roles` starts a process. `turn`, `passes`, `schedules` and `maintenance` are the work that it does. Below
them are `documents`, `tools` and `pass_runner`, and at the bottom `common`.
"""
