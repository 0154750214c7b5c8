"""The regular part of PCRE2, translated to regular languages.

A pattern is parsed into a function from what must follow it to what must stand where it starts. In that
form an anchor or a lookahead is an intersection with the rest of the subject, wherever it is written.
"""

import re
import string as ascii
from collections.abc import Callable
from functools import lru_cache, reduce
from typing import NamedTuple

from shunter.classad.strings import C_SPACE, to_bytes
from shunter.smt.strings import (
    ALL_BYTES,
    ANYTHING,
    EMPTY,
    NOTHING,
    byte_set,
    complement,
    either_case,
    intersection,
    one_of,
    repeat,
    sequence,
    union,
)
from shunter.smt.terms import Term

_NEWLINE = 1 << 10
_WORD = ascii.ascii_letters + ascii.digits + "_"
_ESCAPED_SETS = {"d": ascii.digits, "w": _WORD, "s": C_SPACE, "h": " \t\xa0"}
_ESCAPED_BYTES = {"n": 10, "t": 9, "r": 13, "f": 12, "e": 27, "a": 7}
_POSIX_SETS = {
    "alpha": ascii.ascii_letters,
    "digit": ascii.digits,
    "alnum": ascii.ascii_letters + ascii.digits,
    "lower": ascii.ascii_lowercase,
    "upper": ascii.ascii_uppercase,
    "space": C_SPACE,
    "blank": " \t",
    "punct": ascii.punctuation,
    "xdigit": ascii.hexdigits,
    "word": _WORD,
}
_MOST_REPEATS = 256


class _Rest(NamedTuple):
    """The texts that a pattern accepts from some position to the subject's end, by what precedes it."""

    at_start: Term
    after_word: Term
    after_other: Term


class _Part(NamedTuple):
    """A piece of a pattern. `plain` is its language, unless it holds an anchor or a lookahead."""

    before: Callable[[_Rest], _Rest]
    plain: Term | None = None


class _IrregularError(Exception):
    """The pattern uses something that this translation does not cover."""


_WORD_BYTES = byte_set(_WORD.encode())
_WORD_BYTE, _OTHER_BYTE = one_of(_WORD_BYTES), one_of(ALL_BYTES & ~_WORD_BYTES)
_STARTS_WORD = sequence(_WORD_BYTE, ANYTHING)
_STARTS_NO_WORD = union(EMPTY, sequence(_OTHER_BYTE, ANYTHING))
_LINE_END = union(EMPTY, one_of(_NEWLINE))
_ASSERTIONS = {
    "^": _Rest(ANYTHING, NOTHING, NOTHING),
    "\\A": _Rest(ANYTHING, NOTHING, NOTHING),
    "$": _Rest(_LINE_END, _LINE_END, _LINE_END),
    "\\Z": _Rest(_LINE_END, _LINE_END, _LINE_END),
    "\\z": _Rest(EMPTY, EMPTY, EMPTY),
    "\\b": _Rest(_STARTS_WORD, _STARTS_NO_WORD, _STARTS_WORD),
    "\\B": _Rest(_STARTS_NO_WORD, _STARTS_WORD, _STARTS_NO_WORD),
}
_ANY_REST = _Rest(ANYTHING, ANYTHING, ANYTHING)


@lru_cache(maxsize=1024)
def search_language(pattern: str, options: str = "") -> Term | None:
    """Translate a valid regular expression into the language of the strings in which it finds a match.

    Returns None if the pattern cannot be expressed as a regular language.
    """
    try:
        parser = _Parser(to_bytes(pattern).decode("latin-1"), set(options))
        whole = parser.alternatives()
    except (_IrregularError, RecursionError):
        return None
    return _plain(ANYTHING).before(whole.before(_ANY_REST)).at_start


def _plain(language: Term) -> _Part:
    def before(rest: _Rest) -> _Rest:
        if rest.at_start is rest.after_word is rest.after_other:
            return _Rest(*[sequence(language, rest.at_start)] * 3)
        if rest.after_word is rest.after_other:
            filled = intersection(language, sequence(one_of(ALL_BYTES), ANYTHING))
            consuming = sequence(filled, rest.after_word)
        else:
            consuming = union(
                sequence(intersection(language, sequence(ANYTHING, _WORD_BYTE)), rest.after_word),
                sequence(intersection(language, sequence(ANYTHING, _OTHER_BYTE)), rest.after_other),
            )
        return _Rest(*(union(consuming, sequence(intersection(language, EMPTY), each)) for each in rest))

    return _Part(before, language)


def _assertion(allowed: _Rest) -> _Part:
    return _Part(lambda rest: _Rest(*map(intersection, allowed, rest)))


def _either(parts: list[_Part]) -> _Part:
    if all(plain := [part.plain for part in parts]):
        return _plain(union(*filter(None, plain)))
    return _Part(lambda rest: _Rest(*map(union, *(part.before(rest) for part in parts))))


def _in_turn(parts: list[_Part]) -> _Part:
    merged = [_plain(EMPTY)]
    for part in parts:
        if part.plain and merged[-1].plain:
            merged[-1] = _plain(sequence(merged[-1].plain, part.plain))
        else:
            merged.append(part)
    if len(merged) == 1:
        return merged[0]
    steps = [part for part in reversed(merged) if part.plain is not EMPTY]
    return _Part(lambda rest: reduce(lambda later, part: part.before(later), steps, rest))


class _Parser:
    """Recursive descent over a pattern that PCRE2 has accepted. Whatever it is unsure of is irregular."""

    def __init__(self, pattern: str, options: set[str]) -> None:
        self._pattern = pattern
        self._at = 0
        self._options = options

    def _take(self, syntax: str) -> re.Match[str] | None:
        found = re.compile(syntax, re.S | re.A).match(self._pattern, self._at)
        self._at = found.end() if found else self._at
        return found

    def _skip_layout(self) -> None:
        if "x" in self._options:
            self._take(r"(?:[\s\x85]|#[^\n]*)*")

    def alternatives(self) -> _Part:
        """Up to the end of the group or the pattern."""
        branches: list[list[_Part]] = [[]]
        while True:
            self._skip_layout()
            if self._take(r"(?=\))|\Z"):
                return _either([_in_turn(branch) for branch in branches])
            if self._take(r"\|"):
                branches.append([])
            elif found := self._take(r"\(\?([ism]*)(?:-([ism]*))?\)"):
                self._options = self._options.union(found[1]).difference(found[2] or "")
            else:
                branches[-1].append(self._repeated(self._atom()))

    def _repeated(self, part: _Part) -> _Part:
        self._skip_layout()
        found = self._take(r"(?:([*+?])|\{(\d+)(,(\d*))?\})\??")
        if not found:
            return part
        least, most = {"*": (0, None), "+": (1, None), "?": (0, 1)}.get(found[1]) or (
            int(found[2]),
            int(found[2]) if not found[3] else int(found[4]) if found[4] else None,
        )
        if part.plain and max(least, most or 0) <= _MOST_REPEATS:
            return _plain(repeat(part.plain, least, most))
        if (least, most) == (0, 1):
            return _either([part, _plain(EMPTY)])
        raise _IrregularError

    def _atom(self) -> _Part:
        if found := self._take(r"[$^]|\\[AZzbB]"):
            if "m" in self._options and found[0] in "^$":
                raise _IrregularError
            return _assertion(_ASSERTIONS[found[0]])
        if found := self._take(r"\((?![?*])|\(\?(?:([=!])|P?<[a-zA-Z_]\w*>|([ism]*)(?:-([ism]*))?:)"):
            outer = self._options
            self._options = outer.union(found[2] or "").difference(found[3] or "")
            inner = self.alternatives()
            self._take(r"\)")
            self._options = outer
            if not found[1]:
                return inner
            ahead = inner.before(_ANY_REST)
            return _assertion(ahead if found[1] == "=" else _Rest(*map(complement, ahead)))
        if self._take(r"\."):
            return _plain(one_of(ALL_BYTES if "s" in self._options else ALL_BYTES & ~_NEWLINE))
        if found := self._take(r"\[(\^?)(?![:.=])"):
            members = self._class()
            return _plain(one_of(ALL_BYTES & ~members if found[1] else members))
        # Here these start a possessive repeat, a special group, or a count that PCRE2's releases differ on.
        if self._take(r"[*+?(\[]|\{[\s\d,]+\}"):
            raise _IrregularError
        return _plain(one_of(self._with_case(self._member())))

    def _class(self) -> int:
        members = 0
        while not (members and self._take(r"\]")):
            if found := self._take(r"\[:(\w+):\]"):
                if found[1] not in _POSIX_SETS:
                    raise _IrregularError
                members |= byte_set(_POSIX_SETS[found[1]].encode())
                continue
            if self._take(r"\[[:.=]"):
                raise _IrregularError
            first = self._member()
            if first.bit_count() == 1 and self._take(r"-(?!\])"):
                first = (self._member() << 1) - first
            members |= first
        return self._with_case(members)

    def _member(self) -> int:
        """One character or escape, as a set of bytes."""
        found = self._take(r"\\x([0-9a-fA-F]{2})|\\([a-zA-Z0-9])|\\?(.)")
        if not found:
            raise _IrregularError
        if not (letter := found[2]):
            return 1 << (int(found[1], 16) if found[1] else ord(found[3]))
        if letter in _ESCAPED_BYTES:
            return 1 << _ESCAPED_BYTES[letter]
        if letter.lower() not in _ESCAPED_SETS:
            raise _IrregularError
        members = byte_set(_ESCAPED_SETS[letter.lower()].encode("latin-1"))
        return members if letter.islower() else ALL_BYTES & ~members

    def _with_case(self, members: int) -> int:
        return either_case(members) if "i" in self._options else members
