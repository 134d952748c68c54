"""A network namespace with loopback alone, for programs whose defaults point at someone's cloud."""

import fcntl
import os
import socket
import struct

import psutil

UNSHARE = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def check_no_network():
    reachable = [name for name, state in psutil.net_if_stats().items() if state.isup and name != "lo"]
    assert not reachable, f"Letta's programs must not run where {reachable} can reach Letta's cloud"


def raise_loopback():
    """The first step inside a new namespace."""
    check_no_network()
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
