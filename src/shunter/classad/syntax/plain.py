"""Recognise names and simple literals without running the parser."""

_MAX_DIGITS = 18


def is_attribute_name(name: str) -> bool:
    """Whether the name is an ASCII identifier."""
    return name.isascii() and name.isidentifier()


def is_whole_number(text: str) -> bool:
    """Whether the text is an unsigned integer of at most 18 digits, with no leading zeros."""
    return text.isdigit() and text.isascii() and len(text) <= _MAX_DIGITS and (text[0] != "0" or text == "0")


def old_string(text: str) -> str | None:
    """Return the value of a string literal in old syntax, or None if `text` is not exactly one."""
    inner = text[1:-1]
    if len(text) < 2 or text[0] != '"' or text[-1] != '"' or inner.endswith("\\"):
        return None
    if '"' not in inner:
        return inner
    return inner.replace('\\"', '"') if inner.count('"') == inner.count('\\"') else None


def plain_string(text: str) -> str | None:
    """Return the contents of a string literal with no backslash, inner quote or newline; None for other text.

    Such a literal means the same in old and new ClassAd syntax.
    """
    inner = text[1:-1]
    is_plain = '"' not in inner and "\\" not in inner and "\n" not in inner
    return inner if is_plain and len(text) > 1 and text[0] == text[-1] == '"' else None
