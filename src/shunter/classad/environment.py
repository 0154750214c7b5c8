"""Parse and format argument lists and environments, in HTCondor's two syntaxes.

V1 has no quoting. V2 separates words with white space and quotes them with `'`, and a submit file wraps the
whole in `"`. No string can hold a NUL, so the code joins words with NUL to process them as one string.
"""

import re
from collections.abc import Iterable, Mapping

from shunter.classad.strings import C_SPACE, split_items, to_bytes
from shunter.diagnostics import ShunterError

_SPACE = " \t\n\r"
_V1_DELIMITERS = "!#$%&*+,-/:;<>?@^`|~\x1f"


class QuotingError(ShunterError):
    """An argument list or environment that cannot be read or written."""


def is_v2_quoted(text: str) -> bool:
    """Whether a submit file's value is in V2 syntax, which it shows by starting with a double quote."""
    return text.lstrip(C_SPACE).startswith('"')


def unquote_v2(text: str) -> str:
    """Strip the double quotes around a submit file's arguments or environment, and undouble those inside.

    The result is the V2 (new syntax) text that the job ad holds. Raises QuotingError if they do not pair up.
    """
    found = re.fullmatch(r'"((?:[^"]|"")*+)"', text.strip(C_SPACE))
    if found is None:
        raise QuotingError("the double quotes do not pair up", help='write a double quote inside as `""`')
    return found[1].replace('""', '"')


def unescape_v1(text: str) -> str:
    """Remove the backslash before each double quote in a submit file's old-syntax (V1) arguments.

    Raises QuotingError if a double quote has none.
    """
    if '"' in text.replace('\\"', ""):
        raise QuotingError(
            "a double quote is not escaped", help='write it as `\\"`, or quote the whole value'
        )
    return text.replace('\\"', '"')


def parse_arguments_v1(text: str) -> list[str]:
    """Split V1 arguments into words."""
    return split_items(text, _SPACE, trim=False)


def format_arguments_v1(arguments: Iterable[str]) -> str:
    """Join words as V1 arguments. Raises QuotingError if one holds white space."""
    words = list(arguments)
    if any(space in word for word in words for space in _SPACE):
        raise QuotingError("V1 syntax cannot hold an argument with white space")
    return " ".join(words).lstrip(" ")


def parse_arguments_v2(text: str) -> list[str]:
    """Split V2 arguments into words, without their quotes. Raises QuotingError."""
    plain_spaces = "\t" not in text and "\n" not in text and "\r" not in text
    if plain_spaces and "'" not in text:
        words = text.split(" ")
    else:
        pieces = text.split("'")
        if not len(pieces) % 2:
            raise QuotingError("a single quote is never closed", help="inside quotes, write a quote as `''`")
        if not plain_spaces or not all(pieces[1:-1]):
            words = re.findall(r"(?:[^ \t\n\r']++|'[^']*+')++", text)
            return [re.sub(r"'((?:[^']|'')*+)'", _unquote, word) if "'" in word else word for word in words]
        pieces[::2] = [piece.replace(" ", "\0") for piece in pieces[::2]]
        words = "".join(pieces).split("\0")
    return words if all(words) else list(filter(None, words))


def _unquote(quoted: re.Match[str]) -> str:
    return quoted[1].replace("''", "'")


def format_arguments_v2(arguments: Iterable[str]) -> str:
    """Join words as V2 arguments, quoted as HTCondor quotes them."""
    words = list(arguments)
    text = _quote_words("\0".join(words))
    return (text if all(words) else "\0".join(word or "''" for word in text.split("\0"))).replace("\0", " ")


def _quote_words(text: str) -> str:
    """Quote NUL-separated words. HTCondor quotes only the runs of characters that need it."""
    if "'" in text or "\t" in text or "\n" in text or "\r" in text:
        return re.sub(r"[ \t\n\r']+", lambda run: "'" + run[0].replace("'", "''") + "'", text)
    if " " not in text:
        return text
    runs = text.split(" ")
    return "' '".join(runs) if all(runs) else "' '".join(runs).replace("''", "")


def entries_by_name(entries: list[str]) -> dict[str, str]:
    """Index `name=value` entries by name; the last of a name wins. Raises QuotingError."""
    # A `$$(...)` is expanded later, and may stand for a whole entry.
    named = {entry.partition("=")[0] if "=" in entry or "$$" in entry else "": entry for entry in entries}
    if "" in named:
        raise QuotingError(f"the environment entry `{named[''][:80]}` is not `name=value`")
    return named


def _values(entries: list[str]) -> dict[str, str | None]:
    return {
        name: entry[len(name) + 1 :] if "=" in entry else None
        for name, entry in entries_by_name(entries).items()
    }


def parse_environment_v1(text: str, delimiter: str = ";") -> dict[str, str | None]:
    """A V1 environment's values by name. A bare `$$(...)` entry has the value None.

    If the text starts with a punctuation mark, that is the delimiter.
    """
    if text and text[0] in _V1_DELIMITERS:
        delimiter = text[0]
    entries = [entry.lstrip(_SPACE) for entry in text.replace("\n", delimiter).split(delimiter)]
    return _values(list(filter(None, entries)))


def parse_environment_v2(text: str) -> dict[str, str | None]:
    """A V2 environment's values by name. A bare `$$(...)` entry has the value None."""
    return _values(parse_arguments_v2(text))


def format_environment_v2(environment: Mapping[str, str | None]) -> str:
    """Write a mapping of names to values as a V2 environment string, in order of name."""
    return format_entries(
        {name: name if value is None else f"{name}={value}" for name, value in environment.items()}
    )


def format_entries(entries: dict[str, str]) -> str:
    """Join `name=value` entries, indexed by name, into a V2 environment string in order of name."""
    text = "\0".join([entries[name] for name in sorted(entries)])
    if not text.isascii():
        text = "\0".join([entries[name] for name in sorted(entries, key=to_bytes)])
    return _quote_words(text).replace("\0", " ")
