"""The sandbox's system call filter. It withholds the parts of the kernel that escapes are usually made of."""

import errno
import os
import socket
import termios
from functools import cache

from souveraine.errors import Unavailable

_DENIED = {
    "namespaces": "unshare setns chroot pivot_root",
    "mounts": "mount umount2 mount_setattr move_mount open_tree open_tree_attr",
    "file systems": "fsopen fsconfig fsmount fspick",
    "other processes": "ptrace process_vm_readv process_vm_writev process_madvise pidfd_getfd kcmp",
    "programs in the kernel": "bpf perf_event_open io_uring_setup io_uring_enter io_uring_register",
    "memory tricks": "userfaultfd modify_ldt vmsplice move_pages migrate_pages",
    "keyrings": "keyctl add_key request_key",
    "files without a path": "open_by_handle_at name_to_handle_at fanotify_init",
    "the kernel itself": "init_module finit_module delete_module kexec_load kexec_file_load reboot syslog",
    "the machine": "acct swapon swapoff quotactl quotactl_fd iopl ioperm vhangup settimeofday clock_settime",
}
_NEW_NAMESPACE_FLAGS = (0x20000, *(1 << bit for bit in range(25, 31)))
_TIOCLINUX = 0x541C
_INT = 0xFFFFFFFF


@cache
def compiled_filter() -> bytes:
    """The filter for this machine's architecture, as bubblewrap's `--seccomp` reads it."""
    try:
        import pyseccomp as seccomp  # type: ignore[import-untyped]
    except (RuntimeError, OSError) as error:
        raise Unavailable(f"the sandbox needs libseccomp ({error}), so nothing was run") from error

    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    # The 32-bit calls have other numbers, and would get round every rule.
    rules.set_attr(seccomp.Attr.ACT_BADARCH, seccomp.ERRNO(errno.EPERM))

    def deny(name: str, *conditions: object, error: int = errno.EPERM) -> None:
        # Not every architecture has every call.
        if (number := seccomp.resolve_syscall(seccomp.Arch.NATIVE, name)) >= 0:
            rules.add_rule(seccomp.ERRNO(error), number, *conditions)

    for name in " ".join(_DENIED.values()).split():
        deny(name)
    for flag in _NEW_NAMESPACE_FLAGS:
        deny("clone", seccomp.Arg(0, seccomp.MASKED_EQ, flag, flag))
    for request in (termios.TIOCSTI, _TIOCLINUX):
        deny("ioctl", seccomp.Arg(1, seccomp.MASKED_EQ, _INT, request))
    deny("personality", seccomp.Arg(0, seccomp.NE, _INT))
    families = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
    deny("socket", seccomp.Arg(0, seccomp.GT, max(families)))
    for family in sorted(set(range(max(families))).difference(families)):
        deny("socket", seccomp.Arg(0, seccomp.EQ, family))
    # These two errors make the C library fall back. A filter cannot read the flags of `clone3`, and
    # `fallocate` takes disk space faster than a workspace can be measured.
    deny("clone3", error=errno.ENOSYS)
    deny("fallocate", error=errno.EOPNOTSUPP)
    with os.fdopen(os.memfd_create("filter"), "w+b") as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
