"""Find and report the characters that editors, web pages and mail programs slip into a file."""

import re
from itertools import islice

from shunter.classad.strings import to_bytes
from shunter.config.errors import ConfigError
from shunter.config.text import SourceText
from shunter.diagnostics import Code, Edit, Finding, Fix, Span
from shunter.text import (
    BOM,
    DOUBLE_QUOTES,
    INVISIBLE,
    MAIL_DEBRIS,
    ODD_SPACES,
    SINGLE_QUOTES,
    UTF16_HELP,
    WINDOWS_DOUBLE_QUOTES,
    describe_character,
    is_utf16,
)

RULE = "pasted-characters"
_DOUBLE_QUOTES = DOUBLE_QUOTES + WINDOWS_DOUBLE_QUOTES
_SPACES = ODD_SPACES + MAIL_DEBRIS
_SUSPECT = re.compile(
    rf"""
      (?P<comment> ^[ \t]*+ \# .* )
    | (?P<indent> ^[ \t{_SPACES}]++ ) (?: \# .* )?
    | (?P<string> " (?: [^"\\\n] | \\\r?\n | \\. )*+ " )
    | (?P<quoted> ["{_DOUBLE_QUOTES}] (?: [^"{_DOUBLE_QUOTES}\\\n] | \\. )*+ ["{_DOUBLE_QUOTES}]?
                | \u2018 [^{SINGLE_QUOTES}\n]*+ \u2019 )
    | (?! {MAIL_DEBRIS} [a-z] ) [{_SPACES}]++
    """,
    re.MULTILINE | re.VERBOSE,
)
_HIDDEN_SPACE = re.compile(f"[{_SPACES}]+")
_CURLY_QUOTE = re.compile(f"[{_DOUBLE_QUOTES}{SINGLE_QUOTES}]")
_ESCAPED = {"quot": '"', "#34": '"', "#39": "'", "amp": "&", "lt": "<", "gt": ">", "nbsp": " "}
# Comments are matched only to pass over them.
_WEB_ESCAPE = rf"(?m)^[ \t]*+#.*|(?<!&)&({'|'.join(_ESCAPED)});"
_MOST_FINDINGS = 1000


def tidy(text: str, file: str, findings: list[Finding]) -> str:
    """Remove a byte order mark, and replace unusual spaces outside strings by ordinary ones.

    Warnings go to `findings`. Each space is replaced by one character, so column numbers do not shift.
    """
    if "\0" in text:
        raise _not_text(text, file)
    if text.startswith(BOM):
        text = text[1:]
        findings.append(_byte_order_mark(file))
    source = SourceText.of(text, file)
    found: list[Finding] = []
    kept: list[Finding] = []

    def replace(match: re.Match[str]) -> str:
        if match["comment"] or match[0].isascii():
            return match[0]
        start = match.start()
        if match["string"]:
            if (space := _HIDDEN_SPACE.search(match[0])) and len(kept) < _MOST_FINDINGS:
                kept.append(_kept_space(space[0], source.span(start + space.start(), start + space.end())))
            return match[0]
        if match["quoted"]:
            ends = [end for end in {start, match.end() - 1} if _CURLY_QUOTE.match(text, end)]
            if ends and len(found) < _MOST_FINDINGS:
                found.append(_curly_quotes([source.slice(end, end + 1) for end in sorted(ends)]))
            return match[0]
        blank = match["indent"] or match[0]
        for run in _HIDDEN_SPACE.finditer(blank):
            if len(found) < _MOST_FINDINGS:
                found.append(_hidden_space(run[0], source.span(start + run.start(), start + run.end())))
        return " " * len(blank) + match[0][len(blank) :]

    tidied = _SUSPECT.sub(replace, text)
    # In a string such a space may be meant, but hardly in a file that has them elsewhere too.
    findings += found + kept if tidied != text else found
    return tidied


def web_escapes(source: SourceText) -> Finding | None:
    """Return a warning, with a fix, if the text has HTML escapes such as `&quot;`, and otherwise None."""
    escapes = list(
        islice((found for found in re.finditer(_WEB_ESCAPE, source.text) if found[1]), _MOST_FINDINGS)
    )
    if not escapes:
        return None
    edits = tuple(Edit(source.span(*found.span()), _ESCAPED[found[1]]) for found in escapes)
    written, meant = escapes[0][0], edits[0].text
    message = f"`{written}` is how a web page writes `{meant}`, and HTCondor reads it as it stands"
    return _warning(message, "copy the text from the page as it is shown", *edits)


def _warning(message: str, help: str, *edits: Edit, safe: bool = False) -> Finding:
    """A warning at the first of the edits that repair it."""
    return Finding(RULE, "warning", message, edits[0].span, help=help, fix=Fix(edits, safe))


def _not_text(text: str, file: str) -> ConfigError:
    if is_utf16(to_bytes(text[:64])):
        return ConfigError(f"`{file}` is saved as UTF-16", None, UTF16_HELP, rule=RULE, file=file)
    if text.startswith("\x1f\udc8b"):
        return ConfigError(f"`{file}` is a gzip file", None, "unpack it first", rule=RULE, file=file)
    line = text.count("\n", 0, text.index("\0")) + 1
    return ConfigError(f"`{file}` is not a text file: line {line} holds a NUL byte", rule=RULE, file=file)


def _byte_order_mark(file: str) -> Finding:
    # The mark has no column. The edit changes nothing else, and writing the file back as UTF-8 drops it.
    edit = Edit(Span(file, 1, 1, 0), "")
    message = "the file starts with a byte order mark (U+FEFF), so HTCondor refuses it"
    return _warning(message, "save it as UTF-8 without a byte order mark", edit, safe=True)


def _hidden_space(run: str, span: Span) -> Finding:
    is_mark = run == BOM
    name = (
        f"`{MAIL_DEBRIS}`, a mail archive's no-break space,"
        if MAIL_DEBRIS in run
        else describe_character(run[0])
    )
    message = f"HTCondor does not take this {name} for white space"
    help = "remove it" if is_mark else "replace it with a plain space"
    return _warning(message, help, Edit(span, _plain(run)), safe=is_mark)._replace(code=Code.ODD_SPACE)


def _plain(spaces: str) -> str:
    return " " * sum(space not in INVISIBLE for space in spaces.replace(MAIL_DEBRIS + "\u00a0", " "))


def _kept_space(run: str, span: Span) -> Finding:
    message = f"this {describe_character(run[0])} is part of the string"
    return _warning(message, "replace it with a plain space, unless it is meant", Edit(span, _plain(run)))


def _curly_quotes(quotes: list[SourceText]) -> Finding:
    plain = '"' if quotes[0].text in _DOUBLE_QUOTES else "'"
    message = f"this is a curly quote, a {describe_character(quotes[0].text)}, which quotes nothing"
    return _warning(message, f"type `{plain}`", *(Edit(quote.span(), plain) for quote in quotes))
