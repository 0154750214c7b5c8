"""Turn a worker process into a job's user."""

import ctypes
import os
import pwd

_PR_SET_DUMPABLE = 4


def become(name: str) -> None:
    """Take on an account's identity and groups, with no way back."""
    account = pwd.getpwnam(name)
    if account.pw_uid == 0:
        raise PermissionError("the router never acts as root for a job")
    if os.getuid() != account.pw_uid:
        os.initgroups(name, account.pw_gid)
        os.setresgid(account.pw_gid, account.pw_gid, account.pw_gid)
        os.setresuid(account.pw_uid, account.pw_uid, account.pw_uid)
        # The user must not be able to read this process's memory, whatever the system's default.
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0)
    os.environ["HOME"] = account.pw_dir
