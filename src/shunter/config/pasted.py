"""Characters that editors, web pages and mail programs slip into a file."""

import re
import unicodedata

from shunter.config.errors import ConfigError
from shunter.config.text import SourceText
from shunter.diagnostics import Edit, Finding, Fix, Span

RULE = "pasted-characters"
_BOM = "\ufeff"
_SPACES = "\u00a0\u2002-\u200a\u202f"
# Only the last alternative counts: the others pass over comments and strings.
_HIDDEN_SPACE = re.compile(
    rf'^[ \t]*+#.*|(?<=[{_SPACES}])(?:[ \t]*+#.*)|"(?:[^"\\\n]|\\\r?\n|\\.)*+"?|([{_SPACES}]++|^{_BOM})',
    re.MULTILINE,
)
_MOST_FINDINGS = 1000


def tidy(text: str, file: str, findings: list[Finding]) -> str:
    """Drop a byte order mark, and make plain spaces of unusual ones outside strings. Columns stay true."""
    if "\0" in text:
        raise _not_text(text, file)
    if text.startswith(_BOM):
        text = text[1:]
        findings.append(_byte_order_mark(file))
    source = SourceText.of(text, file)
    room = len(findings) + _MOST_FINDINGS

    def replace(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        if len(findings) < room:
            findings.append(_hidden_space(match[1], source.span(*match.span())))
        return " " * len(match[1])

    return _HIDDEN_SPACE.sub(replace, text)


def describe(character: str) -> str:
    return f"{unicodedata.name(character, 'character').lower()} (U+{ord(character):04X})"


def _not_text(text: str, file: str) -> ConfigError:
    # Decoded as UTF-8, the byte order marks of UTF-16 become these.
    if text.startswith(("\udcff\udcfe", "\udcfe\udcff")) or "\0\0" in (text[0:4:2], text[1:4:2]):
        help = "save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`"
        return ConfigError(f"`{file}` is saved as UTF-16", None, help, rule=RULE)
    line = text.count("\n", 0, text.index("\0")) + 1
    return ConfigError(f"`{file}` is not a text file: line {line} holds a NUL byte", rule=RULE)


def _byte_order_mark(file: str) -> Finding:
    # The mark has no column. The edit changes nothing else, and writing the file back as UTF-8 drops it.
    start = Span(file, 1, 1, 0)
    return Finding(
        RULE,
        "warning",
        "the file starts with a byte order mark (U+FEFF), so HTCondor refuses it",
        start,
        help="save it as UTF-8 without a byte order mark",
        fix=Fix((Edit(start, ""),), safe=True),
    )


def _hidden_space(run: str, span: Span) -> Finding:
    is_mark = run == _BOM
    name = "byte order mark (U+FEFF)" if is_mark else describe(run[0])
    return Finding(
        RULE,
        "warning",
        f"HTCondor does not take this {name} for white space",
        span,
        help="remove it" if is_mark else "replace it with a plain space",
        fix=Fix((Edit(span, "" if is_mark else " " * len(run)),), safe=is_mark),
    )
