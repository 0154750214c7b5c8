"""Private attributes: secrets that give control of a slot or a sandbox. HTCondor's tools never print them."""

from collections.abc import Collection

_KEYS = frozenset(["capability", "childclaimids", "claimid", "claimidlist", "claimids", "transferkey"])
_PREFIX = "_condor_priv"


def is_private(key: str) -> bool:
    """Whether the attribute holds a secret that HTCondor does not print. `key` is its lower-case name."""
    return key in _KEYS or key.startswith(_PREFIX)


def may_hold_private(keys: Collection[str]) -> bool:
    """Whether any of these lower-case names might be that of a secret attribute, such as ClaimId.

    It is a quick test that can give a false positive, but no false negative.
    """
    return not _KEYS.isdisjoint(keys) or _PREFIX in "".join(keys)
