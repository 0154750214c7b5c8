"""Unix accounts, and acting as one."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from shunter.config.table import Config
from shunter.daemon.settings import setting_error
from shunter.diagnostics import ShunterError

_LAST_ID = (1 << 32) - 2


class Account(NamedTuple):
    """A user id and its primary group."""

    uid: int
    gid: int

    @classmethod
    def named(cls, name: str) -> "Account":
        """Return the Unix account with this user name. Raises ShunterError if there is none."""
        try:
            entry = pwd.getpwnam(name)
        except (KeyError, ValueError):
            raise ShunterError(f"there is no account `{name}`") from None
        return cls(entry.pw_uid, entry.pw_gid)

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Switch the effective user and group to this account within the block. Does nothing unless root."""
        if os.geteuid() != 0:
            yield
            return
        gid, groups = os.getegid(), os.getgroups()
        try:
            os.setgroups([self.gid])
            os.setegid(self.gid)
            os.seteuid(self.uid)
            yield
        finally:
            os.seteuid(0)
            os.setegid(gid)
            os.setgroups(groups)


def current_account() -> Account:
    """The account that this process acts as."""
    return Account(os.geteuid(), os.getegid())


def condor_account(config: Config) -> Account:
    """Return the account that HTCondor's own files must belong to: CONDOR_IDS, or else `condor`.

    A process that is not root gets its own account. HTCondor's router cannot start if its log or lock is
    root's.
    """
    if os.geteuid() != 0:
        return current_account()
    ids = os.environ.get("CONDOR_IDS") or config.get("CONDOR_IDS")
    if not ids:
        return Account.named("condor")
    uid, _, gid = ids.strip().partition(".")
    if not all(part.isdecimal() and len(part) <= 10 and int(part) <= _LAST_ID for part in (uid, gid)):
        raise setting_error(config, "CONDOR_IDS", "is not of the form `uid.gid`")
    return Account(int(uid), int(gid))
