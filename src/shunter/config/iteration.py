"""Parse and run the loop after `queue` in a submit file, or after `TRANSFORM` in a rules file.

Its form is `[count] [variables] in|from|matching [qualifiers] [slice] items`.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from shunter.config.errors import OWN_LINE, excerpt
from shunter.config.numbers import whole_number
from shunter.config.row_hints import first_row_hint, heading_help, row_hint
from shunter.config.syntax import list_items
from shunter.diagnostics import Finding, ShunterError, Span, warning

MAX_COUNT = 2**31 - 2
MAX_ITEM_LENGTH = 1 << 20

_KEYWORD = r"(?i)(?<![^\s(])(in|from|matching)(?=[\s(]|$)"
_QUALIFIER = r"(?i)\s*(?:(files|dirs|any)(?=[\s(])|table(?=[\s(])(?:\(([^)]*)\))?|\[([^\]]*)\]?)"
_FORMS = "the forms are `5`, `x in (a b)`, `x,y from list.txt` and `x matching *.dat`"
_UNIT_SEPARATOR = "\x1f"
_split_loosely = re.compile(r"[,\s]\s*").split


class IterationError(ShunterError):
    """A loop that cannot be understood, or whose items cannot be read."""


# One pass: the item's number before slicing, the repeat of that item, and the variables.
Repetition = tuple[int, int, dict[str, str]]


class _Table(NamedTuple):
    """How a row of `from` splits. Without a separator, commas and white space both separate."""

    separator: str = ""
    header: int = -1
    skip: int = 0
    trim: bool = True


_LOOSE_COLUMNS = _Table()


class Iteration:
    """The loop of a `queue` or `TRANSFORM` line, parsed from the expanded `text` after that keyword.

    Iterating yields (item number, repeat number, values by lower-case variable name) for each pass.
    `variables` has the names as written. An item list left open by `(` is read from `following`, the file's
    next lines, up to the `)`. File names are relative to `folder`. `report` gets a warning for the first item
    that looks like a mistake.
    """

    def __init__(
        self,
        text: str,
        following: Iterator[str],
        span: Span | None,
        folder: str = "",
        report: Callable[[Finding], object] = lambda finding: None,
    ) -> None:
        self.span = span
        self._report = report
        self.count = 1
        self.keyword = ""
        self.variables: list[str] = []
        self._folder = folder
        self._items = [""]
        self._file = ""
        self._only = "any"
        self._slice = slice(None)
        self._table = _LOOSE_COLUMNS
        if keyword := text and re.search(_KEYWORD, text):
            self.keyword = keyword[1].lower()
            self._read_head(text[: keyword.start()])
            self._read_items(self._read_qualifiers(text[keyword.end() :]), following)
        elif text:
            self._read_head(text)

    def __iter__(self) -> Iterator[Repetition]:
        """Read the items, and yield (item number, repeat number, variables) for each pass of the loop."""
        rows = self._rows()
        if self._table.header >= 0:
            rows = self._take_header(rows)
        names = [name.lower() for name in self.variables]
        is_unremarked = self.keyword == "from"
        for row, item in self._sliced(enumerate(rows)):
            fields = self._split(item, len(names))
            if is_unremarked and (row == 0 or len(fields) < len(names) or not any(fields)):
                is_unremarked = not self._remark_on(row, item, fields)
            variables = dict(zip_longest(names, fields[: len(names)], fillvalue=""))
            for step in range(self.count):
                yield row, step, variables

    def _remark_on(self, row: int, item: str, fields: list[str]) -> bool:
        """Warn if the row looks like a slip, and say whether it did."""
        hint = (row == 0 and first_row_hint(item, self.variables)) or row_hint(item, fields, self.variables)
        if hint:
            self._report(warning("odd-item", hint[0], self.span, hint[1]))
        return bool(hint)

    def _error(self, message: str, help: str = _FORMS) -> IterationError:
        return IterationError(message, self.span, help)

    def _rows(self) -> Iterator[str]:
        if self._file:
            return self._file_rows()
        return iter(self._matches() if self.keyword == "matching" else self._items)

    def _file_rows(self) -> Iterator[str]:
        from_stdin = self._file == "-"
        source = 0 if from_stdin else os.path.join(self._folder, self._file)
        try:
            with open(source, encoding="utf-8-sig", errors="surrogateescape", closefd=not from_stdin) as file:
                row = ""
                while line := file.readline(MAX_ITEM_LENGTH + 1):
                    if len(row) + len(line) > MAX_ITEM_LENGTH or "\0" in line:
                        raise self._error(
                            f"`{self._file}` is not a list of items",
                            f"save it as UTF-8 text, with lines of at most {MAX_ITEM_LENGTH:,} characters",
                        )
                    row += line.strip()
                    if row.endswith("\\"):
                        row = row[:-1]
                    elif row:
                        yield row
                        row = ""
                if row:
                    yield row
        except OSError as error:
            raise self._error(
                f"cannot read the items in `{self._file}`: {str(error.strerror).lower()}",
                "the name is relative to the working directory",
            ) from None

    def _matches(self) -> Iterable[str]:
        import glob

        found: dict[str, None] = {}
        for pattern in self._items:
            names = []
            for name in glob.glob(pattern, root_dir=self._folder or None):
                is_folder = os.path.isdir(os.path.join(self._folder, name))
                if self._only in ("any", "dirs" if is_folder else "files"):
                    names.append(name.rstrip("/") + "/" if is_folder else name)
            found.update(dict.fromkeys(sorted(names)))
        return found

    def _take_header(self, rows: Iterator[str]) -> Iterator[str]:
        header, skip = self._table.header, self._table.skip
        before = list(islice(rows, header))
        if (heading := next(rows, None)) is None:
            return rows
        self.variables = self._split(heading, len(heading) + 1)
        if not all(re.fullmatch(r"[\w.]+", name) for name in self.variables):
            raise self._error(
                f"the table's heading {excerpt(heading)} is not a list of variable names",
                heading_help(heading),
            )
        if header:
            return islice(chain(before, rows), header - 1 + skip, None)
        return rows

    def _sliced(self, rows: Iterator[tuple[int, str]]) -> Iterable[tuple[int, str]]:
        start, stop, step = self._slice.start, self._slice.stop, self._slice.step
        if (start or 0) < 0 or (stop or 0) < 0:
            return list(rows)[self._slice]
        return islice(rows, start, stop, step)

    def _split(self, item: str, columns: int) -> list[str]:
        """The fields of a row; the last takes the rest."""
        if columns <= 1:
            return [item]
        separator = self._table.separator or (_UNIT_SEPARATOR if _UNIT_SEPARATOR in item else "")
        fields = item.split(separator, columns - 1) if separator else _split_loosely(item, columns - 1)
        return list(map(str.strip, fields)) if self._table.trim else fields

    def _read_head(self, head: str) -> None:
        """What precedes the keyword: the variables are the names at its end, and the rest is the count."""
        words = re.split(r"([,\s]+)", head.strip())
        while self.keyword and words and re.fullmatch(r"[A-Za-z_][\w.]*|", words[-1]):
            self.variables += filter(None, [words.pop()])
            del words[-1:]
        self.variables.reverse()
        if self.keyword and not self.variables:
            self.variables = ["Item"]
        if count := "".join(words):
            number = whole_number(count)
            if number is None:
                help = OWN_LINE if "#" in count else _FORMS
                raise self._error(f"{excerpt(count)} is not a count", help)
            if not 0 <= number <= MAX_COUNT:
                raise self._error(f"the count {number} is out of range", f"it can be 0 to {MAX_COUNT:,}")
            self.count = number

    def _read_qualifiers(self, text: str) -> str:
        qualifier, position = re.compile(_QUALIFIER), 0
        while found := qualifier.match(text, position):
            only, options, bounds = found.groups()
            if bounds is not None:
                self._read_slice(bounds)
            elif self.keyword != ("matching" if only else "from"):
                raise self._error(f"`{found[0].strip()}` cannot follow `{self.keyword}`")
            elif only:
                self._only = only.lower()
            else:
                self._read_table(options or "")
            position = found.end()
        return text[position:].strip()

    def _read_slice(self, bounds: str) -> None:
        parts = bounds.split(":")
        if len(parts) <= 3 and all(re.fullmatch(r"\s*+(?:[-+]?[0-9]{1,10})?\s*", part) for part in parts):
            start, stop, step = [
                whole_number(part) if part.strip() else None for part in [*parts, "", ""][:3]
            ]
            if step is None or step > 0:
                self._slice = slice(start, stop, step)
                return
        raise self._error(f"`[{bounds}]` is not a slice", "write `[start:stop:step]`, with a step above 0")

    def _read_table(self, options: str) -> None:
        table = _Table(",", header=0)
        for option in filter(None, map(str.strip, options.split(","))):
            name, _, value = map(str.strip, option.partition("="))
            number = -1 if value.lower() == "none" else whole_number(value)
            match name.lower():
                case "standard":
                    table = _LOOSE_COLUMNS
                case "csv":
                    table = _Table(",")
                case "sep" if value:
                    table = table._replace(separator=value[0])
                case "header" if number is not None:
                    table = table._replace(header=min(number, MAX_COUNT))
                case "skip" if number is not None:
                    table = table._replace(skip=min(max(number, 0), MAX_COUNT))
                case "trim" if number is not None:
                    table = table._replace(trim=bool(number))
                case _:
                    raise self._error(
                        f"`{option}` is not a table option",
                        "the options are `csv`, `standard`, `sep=`, `header=`, `skip=` and `trim=`",
                    )
        self._table = table

    def _read_items(self, text: str, following: Iterator[str]) -> None:
        if not text:
            raise self._error(f"nothing follows `{self.keyword}`")
        if text.startswith("(") and text.endswith(")"):
            lines = [text[1:-1].strip()]
        elif text.startswith("("):
            lines = [text[1:].strip()]
            for line in map(str.strip, following):
                if line.startswith(")"):
                    break
                if not line.startswith("#"):
                    lines.append(line)
            else:
                raise self._error("the list of items is never closed", "put `)` on a line of its own")
        elif self.keyword != "from":
            lines = [text]
        elif text.endswith("|"):
            raise self._error(
                f"the items come from the command `{text[:-1].strip()}`, which Shunter does not run",
                "run it yourself, save its output, and name that file",
            )
        else:
            self._file, lines = text, []
        if self.keyword == "from":
            self._items = list(filter(None, lines))
        else:
            self._items = list_items(" ".join(lines))
