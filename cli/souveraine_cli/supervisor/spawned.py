"""The entry point of a child that is not forked: it runs the function pickled on its standard input."""

import pickle
import sys

from souveraine_cli.supervisor.child import work_and_exit

if __name__ == "__main__":
    name, report = sys.argv[1:]
    work_and_exit(name, lambda: pickle.load(sys.stdin.buffer)(), int(report))
