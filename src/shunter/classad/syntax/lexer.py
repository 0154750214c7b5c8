"""The lexer: regexes for the tokens of an expression, and the values of number and string tokens."""

import re
from functools import cache

from shunter.classad.strings import from_bytes, to_bytes
from shunter.classad.values import LARGEST_INTEGER, SMALLEST_INTEGER

# The token's kind is the number of the group that matched.
NAME, SYMBOL, NUMBER, QUOTED, END, STRAY = range(1, 7)

_ESCAPES = {b"a": b"\a", b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
_LONGEST_INTEGER = len(str(LARGEST_INTEGER))


def quoted_pattern(old: bool, quote: str = '"', without: str = r"\n", *, joins: bool = False) -> str:
    """A regex for a string literal, or with `'` a quoted name, that holds none of the characters `without`.

    In old syntax only the quote can be escaped, and not at the end of a line. New syntax has C's escapes,
    and there neighbouring strings make one if `joins`.
    """
    escape = rf"\\{quote}(?=[^\n])|\\" if old else rf"\\[^{without}]"
    junction = rf"|{quote}\s*+{quote}" if joins and not old else ""
    return rf"{quote}(?:[^{quote}\\{without}]++|{escape}{junction})*+{quote}"


# For code that scans text without parsing it. None of these goes past the end of a line.
OLD_STRING = quoted_pattern(old=True)
NEW_STRING = quoted_pattern(old=False)
QUOTED_NAME = quoted_pattern(old=False, quote="'")


@cache
def token_pattern(old: bool) -> re.Pattern[str]:
    """A regex that matches at any position: white space and comments, then one token."""
    string, name = (quoted_pattern(old, quote, r"\0", joins=True) for quote in "\"'")
    return re.compile(
        r"\s*+(?:(?://[^\n]*+|/\*.*?\*/)\s*+)*+"
        r"(?:([A-Za-z_]\w*+)"
        r"|(=[?!]=|[=!<>]=|&&|\|\||>>>|<<|>>|\?:|[-+*%~^?:;,(){}\[\]&|<>!]|=(?!\?)|/(?!\*)|\.(?!\d))"
        r"|(0[xX]\w*+|(?=[\d.])\d*+(?:\.\d*+)?(?:[eE][-+]?\d*+)?)"
        rf"|({string}|{name})|(\Z)|(.))",
        re.ASCII | re.DOTALL,
    )


def read_number(token: str) -> int | float | None:
    """Return the value of a number token, which may have a minus sign, or None if it is malformed.

    As in HTCondor, an integer that does not fit in 64 bits gives 0.
    """
    digits = token.removeprefix("-")
    if digits.isdigit():
        if digits[0] == "0" and len(digits) > 1:
            # HTCondor's test for a leading zero misses negative numbers, unless they look like bad octal.
            if token[0] != "-" or "8" in digits or "9" in digits:
                return None
            return read_number("-" + (digits.lstrip("0") or "0"))
        if len(digits) > _LONGEST_INTEGER:
            return 0
        number = int(token)
        return number if SMALLEST_INTEGER <= number <= LARGEST_INTEGER else 0
    if token[-1] == "." or ".e" in token.lower():
        return None
    try:
        return float(token)
    except ValueError:
        return None


def read_quoted(token: str, old: bool) -> str:
    """The text between the quotes, with its escapes undone."""
    quote, body = token[0], token[1:-1]
    if old:
        return body.replace("\\" + quote, quote)
    if "\\" not in body and quote not in body:
        return body
    data = to_bytes(body)
    data = re.sub(rb"(?s)(\\.)|%b\s*%b" % (quote.encode(), quote.encode()), rb"\1", data)
    return from_bytes(re.sub(rb"(?s)\\(?:([0-3][0-7]{0,2}|[4-7][0-7]?)|(.))", _unescape, data))


def _unescape(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8)]) if match[1] else _ESCAPES.get(match[2], match[2])
