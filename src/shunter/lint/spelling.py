"""Suggest the name that a misspelt one was meant to be."""

from collections.abc import Iterable

_SHORTEST = 5
# In a shorter name, another letter makes another word.
_SHORTEST_WITH_WRONG_LETTER = 9


class Speller:
    """Suggests the known name that is one typing error away from a given name.

    It is strict because the given name may well be right. Names are indexed by what remains after deleting
    one letter, so the cost of a look-up does not depend on their number.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._by_remainder: dict[str, list[str]] = {}
        for name in names:
            if len(name) >= _SHORTEST:
                for remainder in _remainders(_plain(name)):
                    self._by_remainder.setdefault(remainder, []).append(name)

    def meant(self, name: str) -> str | None:
        """Return a known name that is one missing, extra, swapped or wrong letter from `name`, or None.

        Case is ignored, and a name that differs only in underscores counts too.
        """
        typed = _plain(name)
        near = (each for rest in _remainders(typed) for each in self._by_remainder.get(rest, ()))
        slips = (each for each in near if each.lower() != name.lower() and _is_slip(typed, _plain(each)))
        return next(slips, None)


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _remainders(name: str) -> list[str]:
    return [name, *(name[:at] + name[at + 1 :] for at in range(min(len(name), 64)))]


def _is_slip(typed: str, meant: str) -> bool:
    if typed == meant:
        return True
    start = next((at for at, pair in enumerate(zip(typed, meant, strict=False)) if pair[0] != pair[1]), None)
    start = min(len(typed), len(meant)) if start is None else start
    one, other = typed[start:], meant[start:]
    if start == 0 or one[:1].isdigit() or other[:1].isdigit():
        return False
    if one[1:] == other or one == other[1:] or (one[:2] == other[1::-1] and one[2:] == other[2:]):
        return True
    # RequestTPUs is no slip for RequestGPUs, nor SiteB for SiteA.
    is_another_thing = len(one) == 1 or (one[1:] == "pus" and typed.startswith("request"))
    return one[1:] == other[1:] and len(meant) >= _SHORTEST_WITH_WRONG_LETTER and not is_another_thing
