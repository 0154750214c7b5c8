"""Name the likely cause when a line makes no sense: a malformed block, or text pasted from mail."""

import re

from shunter.classad.formats.hints import likely_remedy, statement_help
from shunter.config.errors import ConfigError, excerpt
from shunter.config.pasted import RULE as PASTED
from shunter.config.syntax import BLOCK_OPENER, BLOCK_RULE, Line, list_items, logical_lines, unclosed_block
from shunter.config.text import SourceText
from shunter.diagnostics import Edit, Finding, Fix, Span, warning
from shunter.release import Change, Release
from shunter.text import COLOUR_CODE, COLOUR_HELP, CURLY_QUOTES, describe_character

_CLOSER = re.compile(r"@([^\s=]*+)")
# `NAME @tag`, `NAME@=tag`, `NAME = @tag`, `NAME = @=tag`, `NAME =` or a bare name.
_BAD_OPENER = re.compile(r"([\w.]++)([\s=]*+@[\s=]*+[\w.-]*+|\s*+=?)")
_BLOCK_NAME = re.compile(r"(?i)(?:\w+\.)?JOB_(?:ROUTER_ROUTE|ROUTER_TRANSFORM|TRANSFORM)_(?!NAMES$)")
_QUOTING = re.compile(r"(?m)^[ \t]*+(?:>[ ]?)++")


def _replace(span: Span, text: str) -> Fix:
    return Fix((Edit(span, text),))


def swallowed_block(block: Line) -> Finding | None:
    """Detect a multi-line `NAME @=tag` value that lacks its `@tag`, and so runs on through the next one.

    Returns a finding if its body has a line that opens another value with the same tag, and otherwise None.
    """
    tag = block.last.slice(1)
    body = list(logical_lines(block.value))
    for index, line in enumerate(body):
        if (opener := BLOCK_OPENER.fullmatch(line.text)) and opener[2] == tag.text:
            finding = unclosed_block(Line("block", block.text, block.name, tag), body[: index + 1]).finding()
            is_routing = "JOB_ROUTER_" in (block.name.text + opener[1]).upper()
            return finding._replace(
                severity="error" if is_routing else "warning",
                notes=(
                    f"it runs on to line {block.last.span().line}, so {excerpt(opener[1])} is not defined",
                ),
            )
    return None


def not_an_assignment(bad: Line, source: SourceText) -> ConfigError:
    """The error for a line that has no operator, or no valid name before it."""
    text, span = bad.text.text, bad.text.span()
    if text.startswith(">"):
        edits = tuple(Edit(source.span(*match.span()), "") for match in _QUOTING.finditer(source.text))
        message = "the line starts with `>`, as if quoted in a mail"
        return ConfigError(message, bad.text.span(0, 1), "remove each `> `", rule=PASTED, fix=Fix(edits))
    lines = list(logical_lines(source))
    index = next(
        index for index, line in enumerate(lines) if line.span().line >= span.line or line is lines[-1]
    )
    if bad.kind != "block" and (error := _unopened_block(lines, index)):
        return error
    if odd := re.search(r"[^ -~]", bad.name.text):
        message = f"the name holds the character {describe_character(odd[0])}"
        help = COLOUR_HELP if COLOUR_CODE in text else "retype the name"
        return ConfigError(message, bad.name.span(*odd.span()), help, rule=PASTED)
    if bad.kind != "other" and (odd := re.match(r"\w[\w./]*+([^$])", bad.name.text)):
        help = "a name has only letters, digits, `_`, `.` and `/`"
        return ConfigError(f"a name cannot hold `{odd[1]}`", bad.name.span(*odd.span(1)), help)
    help = "write `NAME = value`"
    help = statement_help(text, help) if span.line > 1 else likely_remedy(text, 0) or help
    return ConfigError(f"{excerpt(text)} is not an assignment", span, help)


def _unopened_block(lines: list[SourceText], index: int) -> ConfigError | None:
    """Whether the line at `index` is in what was meant as a block: an end tag follows that nothing opened."""
    for closer in lines[index:]:
        if tag := _CLOSER.fullmatch(closer.text):
            break
        if BLOCK_OPENER.fullmatch(closer.text):
            return None
    else:
        return None
    for line in reversed(lines[: index + 1]):
        if line is not closer and _CLOSER.fullmatch(line.text):
            break
        meant = _BAD_OPENER.fullmatch(line.text)
        if meant and ("@" in meant[2] or _BLOCK_NAME.match(meant[1])):
            opener = f"{meant[1]} @={tag[1]}"
            return ConfigError(
                f"the block {excerpt(meant[1])} on line {line.span().line} is not opened with ` @={tag[1]}`",
                line.span(),
                f"write `{opener}`",
                rule=BLOCK_RULE,
                related=((closer.span(), "the block is meant to end here"),),
                fix=_replace(line.span(), opener),
            )
    help = f"open the block with `NAME @={tag[1]}`, or remove this line"
    return ConfigError(f"{excerpt(closer.text)} ends no block", closer.span(), help, rule=BLOCK_RULE)


def odd_assignment(line: Line, between: str, release: Release) -> Finding:
    """Return the warning for a line that HTCondor takes as an assignment, but that is not `NAME = value`.

    `between` is the text between the name and the value, such as `:`, or `+=` in a release without appending.
    """
    name = excerpt(line.name.text)
    if between.strip() == ":":
        message, help = f"`:` assigns {name} in an obsolete way", "write `=`"
    elif between.startswith("+"):
        first = Change.APPEND_OPERATORS.since
        message, help = (
            f"in HTCondor {release}, `{between}` replaces {name}: it appends since {first}",
            f"to append, write `{line.name.text} = $({line.name.text}) ...`",
        )
    else:
        message = f"this line assigns {excerpt(line.value.text)} to {name}"
        help = "if it is the rest of a wrapped line, join the two or end the first with `\\`"
    return warning("odd-assignment", message, line.text.span(), help)


def unfinished_last_line(source: SourceText) -> Finding:
    """Return the warning for a file's last line that has white space around it and no final line break.

    HTCondor does not trim such a line, and so misreads it.
    """
    return warning(
        PASTED,
        "the last line has white space around it but no line break, so HTCondor misreads it",
        source.span(source.text.rfind("\n") + 1),
        "end the file with a line break",
        fix=_replace(source.span(source.size), "\n"),
    )


def listed_name_help(listing: str, name: str, usual: str) -> str:
    """Return advice for a `name` that is listed, as in JOB_ROUTER_ROUTE_NAMES, but is not defined.

    `listing` is the list's text. The advice points out a comment, quotes or stray punctuation in it. If there
    are none, `usual` is returned.
    """
    if name not in list_items(listing.partition("#")[0]):
        return "`#` starts no comment after a value, so its words are listed too: give it a line of its own"
    if any(quote in name for quote in f"\"'{CURLY_QUOTES}"):
        return "quotes in a list are part of the names: remove them"
    if stray := re.search(r"[;\[\]{}]", name):
        return f"only commas and spaces separate the names: remove the `{stray[0]}`"
    return usual
