"""Forgetting and erasing, across the store, the bus, memfs and the agent's other files.

target.py     works out what a selection takes with it
procedure.py  the steps in their order, and the sweep that finishes them after a crash
hold.py       keeps turns and passes away meanwhile
files.py      the workspace and the logs
wipe.py       the files of the store and the bus
"""

from souveraine.core.forgetting.procedure import finish_abandoned, forget
from souveraine.core.forgetting.report import Report
from souveraine.core.forgetting.target import Selection

__all__ = ["Report", "Selection", "finish_abandoned", "forget"]
