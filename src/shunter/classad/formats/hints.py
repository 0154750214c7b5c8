"""Help texts for lines that do not parse because they were pasted from a terminal, a mail or a web page."""

import re

from shunter.text import COLOUR_CODE, COLOUR_HELP, CURLY_QUOTES, ODD_SPACES, RICH_TEXT, WINDOWS_QUOTES

_SAMPLE = 200
# How the line starts, and the remedy.
_OPENINGS = {
    r">": "the line is quoted as in a mail: remove each `> `",
    r"```": "remove the lines of backticks, which are Markdown",
    r"(?:\[\S+@[^\]]*\]|\S+@\S+)[$#] |\$ ": "this is a shell prompt: remove the line",
    r"OWNER +BATCH_NAME |ID +OWNER |Total for |Name +OpSys ": (
        "this line belongs to a table for people to read: give the HTCondor command `-long`"
    ),
    r"[A-Z_]+:[0-9]{4}:|Error: |ERROR: ": "the command that wrote this file has failed: run it again",
    re.escape(COLOUR_CODE): COLOUR_HELP,
    re.escape(RICH_TEXT): "this is rich text: save it as plain text",
}
# What stands where the parser stopped, and the remedy.
_STRAYS = {
    f"[{CURLY_QUOTES}]": 'replace the curly quotes with `"`',
    f"[{WINDOWS_QUOTES}]": 'this is a curly quote in a Windows encoding: replace it with `"`',
    f"[{ODD_SPACES}]": "this is an unusual or invisible space: retype it",
    "&(?:amp|quot|lt|gt|nbsp);": "the text is escaped as in a web page: copy it from the page as it is shown",
    "(?<==3)D": "`=3D` is how a mail encodes `=`: copy the text from the mail as it is shown",
}


def statement_help(line: str, usual: str) -> str:
    """Return advice for a line of a configuration that does not parse as a statement.

    It names the damage if the line looks pasted. Otherwise it is `usual`, with a hint on wrapped lines.
    """
    wrapped = "if this is the rest of a wrapped line, join the two or end the first with `\\`"
    return likely_remedy(line, 0) or f"{usual}; {wrapped}"


def likely_remedy(text: str, offset: int) -> str:
    """Return advice for a parse error at `offset` that pasting seems to have caused, or else ""."""
    start = text.rfind("\n", 0, offset) + 1
    line = text[start : start + _SAMPLE].lstrip()
    for opening, remedy in _OPENINGS.items():
        if re.match(opening, line):
            return remedy
    return next((remedy for stray, remedy in _STRAYS.items() if re.compile(stray).match(text, offset)), "")
