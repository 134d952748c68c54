"""Runs Letta Code's scenarios inside a new network namespace, and refuses to anywhere else."""

import fcntl
import socket
import struct
import sys
from pathlib import Path

import psutil
import pytest

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def check_no_network():
    reachable = [name for name, state in psutil.net_if_stats().items() if state.isup and name != "lo"]
    assert not reachable, f"Letta Code must not run where {reachable} can reach Letta's cloud"


if __name__ == "__main__":
    check_no_network()
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    scenarios = Path(__file__).with_name("letta_code_scenarios.py")
    sys.exit(
        pytest.main(
            [str(scenarios), "-q", "--tb=short", "-p", "no:cacheprovider", "--timeout=400", *sys.argv[1:]]
        )
    )
