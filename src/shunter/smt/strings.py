"""Strings and regular languages as terms. A string is a sequence of bytes, as in HTCondor."""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from shunter.classad.strings import lower, rejoined, to_bytes, upper
from shunter.smt.terms import (
    Model,
    Refinement,
    Sort,
    Symbol,
    Term,
    any_of,
    apply,
    differ,
    equal,
    implies,
    integer,
    make,
    string,
)

ALL_BYTES = (1 << 256) - 1
_CASE_CHANGES = {"lower": lower, "upper": upper}


def byte_set(members: Iterable[int]) -> int:
    """Return a set of byte values as an integer bit mask, in which bit n stands for byte n."""
    return reduce(or_, (1 << byte for byte in members), 0)


_CAPITALS = byte_set(range(ord("A"), ord("Z") + 1))
_SMALL_LETTERS = _CAPITALS << 32


def either_case(members: int) -> int:
    """Add the other case of each ASCII letter to a set of bytes, which is given as a bit mask."""
    return members | (members & _CAPITALS) << 32 | (members & _SMALL_LETTERS) >> 32


def one_of(members: int) -> Term:
    """Return the regular language of the one-byte strings whose byte is in the bit mask `members`."""
    return make("bytes", Sort.REGEX, data=members)


def sequence(*languages: Term) -> Term:
    """The concatenation of languages."""
    parts = [part for each in languages for part in (each.args if each.op == "sequence" else [each])]
    if NOTHING in parts:
        return NOTHING
    return parts[0] if len(parts) == 1 else make("sequence", Sort.REGEX, *parts)


def union(*languages: Term) -> Term:
    """The strings that are in any of the languages."""
    parts = [each for each in dict.fromkeys(languages) if each is not NOTHING] or [NOTHING]
    return parts[0] if len(parts) == 1 else make("union", Sort.REGEX, *parts)


def intersection(left: Term, right: Term) -> Term:
    """The strings that are in both languages."""
    if left is ANYTHING or right is NOTHING:
        return right
    return left if right is ANYTHING or left is NOTHING else make("intersection", Sort.REGEX, left, right)


def complement(language: Term) -> Term:
    """The strings that are not in the language."""
    return make("complement", Sort.REGEX, language)


def repeat(language: Term, least: int = 0, most: int | None = None) -> Term:
    """Return the regular language of `least` to `most` repeats of `language`; None is no upper limit."""
    return EMPTY if most == 0 else make("repeat", Sort.REGEX, language, data=(least, most))


NOTHING = one_of(0)
EMPTY = make("sequence", Sort.REGEX)
ANYTHING = repeat(one_of(ALL_BYTES))


def word(text: str, *, caseless: bool = False) -> Term:
    """Return the regular language that holds just `text`; if `caseless`, in any mix of cases."""
    return sequence(*(one_of(either_case(1 << byte) if caseless else 1 << byte) for byte in to_bytes(text)))


def is_in(text: Term, language: Term) -> Term:
    """Return the formula for when a string term is in a regular language."""
    if text.op == "apply" and isinstance(text.data, _CaseChange):
        return is_in(text.args[0], _before_change(language, text.data.key == "lower"))
    return make("in", Sort.BOOL, text, language)


def _before_change(language: Term, is_lowered: bool) -> Term:
    """The strings that are in the language once their case is changed."""
    if language.op == "bytes":
        return one_of(either_case(language.data & ~(_CAPITALS if is_lowered else _SMALL_LETTERS)))
    parts = (_before_change(part, is_lowered) for part in language.args)
    return make(language.op, Sort.REGEX, *parts, data=language.data)


class _CaseChange(Symbol):
    """Lower or upper case, which the solver lacks. A test against a constant needs no lemma: see `is_in`."""

    def refine(self, application: Term, model: Model) -> Refinement | None:
        change = _CASE_CHANGES[str(self.key)]
        (text,) = application.args
        if change(model[text]) == model[application]:
            return None
        points = dict.fromkeys([model[text], model[application]])
        results = dict.fromkeys(map(change, points))
        return Refinement(
            [implies(equal(text, string(each)), equal(application, string(change(each)))) for each in points],
            any_of(equal(text, string(each)) for each in points),
            [~differ(equal(application, string(each)), is_in(application, word(each))) for each in results],
        )


def changed_case(text: Term, case: str) -> Term:
    """Convert a string term to lower or upper case, as `case` is "lower" or "upper"."""
    if text.is_constant:
        return string(_CASE_CHANGES[case](text.data))
    if text.op == "join":
        return joined(changed_case(part, case) for part in text.args)
    if text.op == "apply" and isinstance(text.data, _Decimal):
        return text
    if text.op == "apply" and isinstance(text.data, _CaseChange):
        (text,) = text.args
    return apply(_CaseChange(case, "a comparison of two unknown strings without case"), Sort.STRING, text)


def joined(texts: Iterable[Term]) -> Term:
    """The concatenation of strings."""
    parts: list[Term] = []
    for part in (part for text in texts for part in (text.args if text.op == "join" else [text])):
        if part.is_constant and parts and parts[-1].is_constant:
            parts[-1] = string(rejoined(parts[-1].data + part.data))
        elif part is not string(""):
            parts.append(part)
    return make("join", Sort.STRING, *parts) if len(parts) > 1 else parts[0] if parts else string("")


def same_text(left: Term, right: Term, *, caseless: bool = False) -> Term:
    """Return the formula for when two string terms are equal; if `caseless`, ignoring case."""
    if left.is_constant:
        left, right = right, left
    if right.is_constant and not left.is_constant and (caseless or isinstance(left.data, _CaseChange)):
        return is_in(left, word(right.data, caseless=caseless))
    return equal(*(changed_case(each, "lower") if caseless else each for each in (left, right)))


class _Order(Symbol):
    """Whether one unknown string sorts before another. Z3's own order of strings is far slower."""

    def refine(self, application: Term, model: Model) -> Refinement | None:
        left, right = application.args
        if model[application] == (to_bytes(model[left]) < to_bytes(model[right])):
            return None
        bound = string(model[right])
        return Refinement(
            [implies(equal(right, bound), ~differ(application, comes_before(left, bound)))],
            equal(right, bound),
        )


_ORDER = _Order("order", "the order of two unknown strings")


def comes_before(left: Term, right: Term, *, caseless: bool = False) -> Term:
    """Whether one string sorts before another, byte by byte."""
    if left.is_constant and not right.is_constant:
        return ~comes_before(right, left, caseless=caseless) & ~same_text(left, right, caseless=caseless)
    if not right.is_constant:
        left, right = (changed_case(each, "lower") if caseless else each for each in (left, right))
        if left.number >= right.number:
            return ~equal(left, right) & ~apply(_ORDER, Sort.BOOL, right, left)
        return ~equal(left, right) & apply(_ORDER, Sort.BOOL, left, right)
    earlier = NOTHING
    for byte in reversed(to_bytes(lower(right.data) if caseless else right.data)):
        earlier = union(
            EMPTY, sequence(one_of((1 << byte) - 1), ANYTHING), sequence(one_of(1 << byte), earlier)
        )
    return is_in(left, _before_change(earlier, True) if caseless else earlier)


def length(text: Term) -> Term:
    """The number of bytes in a string."""
    if text.op == "apply" and isinstance(text.data, _CaseChange):
        (text,) = text.args
    return integer(len(to_bytes(text.data))) if text.is_constant else make("length", Sort.INT, text)


def substring(text: Term, start: Term, size: Term) -> Term:
    """Return the term for up to `size` bytes of `text` from offset `start`.

    It is empty if `start` is outside the string or `size` is not positive.
    """
    return make("substring", Sort.STRING, text, start, size)


class _Decimal(Symbol):
    """An integer as text. Z3's own conversion is far slower."""

    def axioms(self, application: Term) -> Iterable[Term]:
        digit, leading = (one_of(byte_set(each)) for each in (b"0123456789", b"123456789"))
        yield is_in(application, union(word("0"), sequence(union(EMPTY, word("-")), leading, repeat(digit))))

    def refine(self, application: Term, model: Model) -> Refinement | None:
        (number,) = application.args
        if model[application] == str(model[number]):
            return None
        points = model[number], int(model[application])
        lemmas = [
            ~differ(equal(number, integer(each)), equal(application, string(str(each)))) for each in points
        ]
        return Refinement(lemmas, any_of(equal(number, integer(each)) for each in points))


def decimal(number: Term) -> Term:
    """Return the string term for an integer term's decimal digits, with a minus sign if negative."""
    if number.is_constant:
        return string(str(number.data))
    return apply(_Decimal("decimal", "the digits of an unknown number"), Sort.STRING, number)
