"""Name the likely cause when the rows of a `from` loop are not what they were meant to be.

HTCondor takes any line as a row, so these are warnings.
"""

import re

from shunter.classad.formats.hints import likely_remedy
from shunter.config.errors import excerpt
from shunter.config.syntax import list_items
from shunter.text import counted

# A message and its help.
Hint = tuple[str, str]

_ALL_QUOTED = r'"[^"]*+"(?:[,;]"[^"]*+")++'
_UNQUOTE = "HTCondor keeps quotes as part of a value: save the table without them"
_SEPARATOR_LINE = "a spreadsheet wrote this line for itself: remove it"


def first_row_hint(row: str, variables: list[str]) -> Hint | None:
    """Return (message, help) if a `queue ... from` list's first row looks like a mistake, or else None.

    Examples are a column heading, a comment, and fields that a spreadsheet has quoted.
    """
    if list_items(row.lower()) == [name.lower() for name in variables]:
        help = "if it is a heading, skip it with `from [1:]`, or write `from table` without the variables"
    elif row.startswith("sep="):
        help = _SEPARATOR_LINE
    elif row.startswith("#"):
        help = "a file of items has no comments: remove the line"
    elif re.fullmatch(_ALL_QUOTED, row):
        help = _UNQUOTE
    elif not (help := likely_remedy(row, 0)):
        return None
    return f"{excerpt(row)} is taken as the first item", help


def row_hint(row: str, fields: list[str], variables: list[str]) -> Hint | None:
    """Return (message, help) if a row of `queue ... from` has no values or too few, or else None."""
    if not any(fields):
        return f"the row {excerpt(row)} holds no value, and still makes a job", "remove it"
    if (filled := len(fields)) >= len(variables):
        return None
    message = f"the row {excerpt(row)} has {counted(filled, 'value')}, so `{variables[filled]}` is empty"
    if ";" in row:
        return message, "to split at semicolons, write `from table(csv, sep=;)`"
    return message, "if it is the rest of a wrapped row, join the two; if it is meant, end it with a comma"


def heading_help(heading: str) -> str:
    """Return advice for a `queue from table` list whose first line is not a list of column names."""
    if heading.startswith("sep="):
        return _SEPARATOR_LINE
    if '"' in heading:
        return _UNQUOTE
    if ";" in heading:
        return "to split at semicolons, write `table(sep=;)`"
    if "\t" in heading:
        return "to split at tabs, name the variables before `from [1:]`, and leave out `table`"
    if heading.endswith(","):
        return "the last column has no name: remove the comma that ends each line"
    return likely_remedy(heading, 0) or "the first line must name the columns, in letters, digits and `_`"
