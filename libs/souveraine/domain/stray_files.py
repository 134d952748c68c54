"""Files that tools leave in a folder, and that nobody means as a schedule, a skill or a block."""


def is_stray(path: str) -> bool:
    """Whether a file is such as `.gitkeep`, an editor's backup, or Letta Code's index of the folder."""
    name = path.rpartition("/")[2]
    return name.startswith(".") or name.endswith("~") or name == "MEMORY.md"
