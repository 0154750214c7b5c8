"""Tell a submit file from a file of ads."""

import re

_SIGNS = (
    # In a long-form ad, `queue` could only begin the assignment `queue = ...`.
    r"queue(?:[^\S\n]*$|[^\S\n]+[^\s=])",
    # No ad holds these. They show a submit file whose `queue` line is missing, or lies beyond the text given.
    r"(?:\+|my\.)\w+[^\S\n]*=",
    r"(?:executable|universe)[^\S\n]*=[^\S\n]*(?!undefined|true|false)[a-z./$]",
)


def looks_like_submit_file(head: str) -> bool:
    """Whether a file that begins with `head` is a submit file. The more of the file, the surer the answer."""
    if head.lstrip("\ufeff \t\r\n").startswith(("[", "{", "<")):
        return False
    # Printed ads are spared the search.
    if "\nProcId = " in head and "\nQDate = " in head:
        return False
    return bool(re.search(rf"(?im)^\ufeff?[^\S\n]*+(?:{'|'.join(_SIGNS)})", head.replace("\r", "\n")))
