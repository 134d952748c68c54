"""The program of a child that is not forked: it does the work that its standard input holds."""

import pickle
import sys

from souveraine_cli.supervisor.child import work_and_exit

if __name__ == "__main__":
    name, report = sys.argv[1:]
    work_and_exit(name, lambda: pickle.load(sys.stdin.buffer)(), int(report))
