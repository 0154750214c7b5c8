"""Regexes for values that are written exactly as long form prints them, and so need no parsing."""

from shunter.classad.syntax.printer import RESERVED_WORDS

# Spelt the same in every format.
PLAIN_INTEGER = "-?[1-9][0-9]{0,17}+|0"
PLAIN_TEXT = r"[ !#-\[\]-~]*+"
PLAIN_STRING = f'"{PLAIN_TEXT}"'
# The inside of a string whose only escapes are of quotes.
QUOTING_TEXT = rf'{PLAIN_TEXT}(?:\\"{PLAIN_TEXT})*+'
# Other reals may not be: 9.3 prints as 9.300000000000001.
WHOLE_REAL = r"-?(?:[1-9][0-9]{0,14}+|0)\.0"
# With an exponent, a real that lost digits in long form could print differently from its line's text.
DECIMAL = r"-?[0-9]++\.[0-9]++"

# The patterns below use subroutine calls, so they work only with PCRE2.

# Calls of absTime and relTime are left out, because the parser turns them into literals.
_NAME = rf"(?!(?i:{'|'.join(sorted(RESERVED_WORDS))}|abstime|reltime)\b)[A-Za-z_]\w*+"
# No string holds an operator that new syntax spells otherwise, so those can be replaced blindly.
_LITERAL = rf'{PLAIN_INTEGER}|"(?:[ !#-<>-\[\]-~]++|=(?![?!]=))*+"|(?:true|false|undefined)\b'
_OPERATOR = r"\|\||&&|=[?!]=|[=!<>]=|[-+*/%<>]"
_DEPTH = 8


def _level(depth: int) -> str:
    """Defines the group `chainN`: operands with operators between them, in which brackets go N deep."""
    inner = f"(?&chain{depth - 1})" if depth else "(*FAIL)"
    items = f"{inner}(?:,{inner})*+"
    operand = rf"(?: !)?(?>(?&literal)|(?&name)(?:\((?:{items})?\)|\.(?&name))?|\({inner}\)|\{{ {items} \}})"
    return rf"(?<chain{depth}>(?>{operand}(?: (?:{_OPERATOR}|\? {inner} :) {operand})*+))"


_GROUPS = f"(?(DEFINE)(?<name>{_NAME})(?<literal>{_LITERAL}){''.join(map(_level, range(_DEPTH + 1)))})"
# Reads alike in both syntaxes, and ends before a newline. The bound keeps it within the parser's limits.
EXPRESSION = rf"{_GROUPS}(?=.{{1,60000}}+\n)(?&chain{_DEPTH})"
# An expression that is neither a literal nor a list.
OPERATION = rf"(?!(?&literal)\n|\{{){EXPRESSION}"
# How new syntax prints two operators.
WORD_OPERATORS = ((" =?= ", " is "), (" =!= ", " isnt "))
