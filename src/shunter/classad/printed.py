"""Recognise, without parsing them, simple expressions that are written just as long form prints them."""

from shunter.classad.printer import RESERVED_WORDS

# Spelt the same in every format.
PLAIN_INTEGER = "-?[1-9][0-9]{0,17}+|0"
PLAIN_STRING = r'"[ !#-\[\]-~]*+"'

# Times are folded when they are parsed.
_NAME = rf"(?!(?i:{'|'.join(sorted(RESERVED_WORDS))}|abstime|reltime)\b)[A-Za-z_][A-Za-z0-9_]*+"
_ATOM = rf"[1-9][0-9]{{0,17}}+|0|{PLAIN_STRING}|true|false|undefined|{_NAME}(?:\.{_NAME})?"
_OPERATOR = r"\|\||&&|=[?!]=|[=!<>]=|[-+*/%<>]"


def _chain(depth: int) -> str:
    """Operands with operators between them. Brackets and calls may be `depth` deep."""
    operand = _ATOM
    if depth:
        inner = _chain(depth - 1)
        operand = rf"\({inner}\)|{operand}|{_NAME}\((?:{inner}(?:,(?!\))|(?=\))))*+\)"
    return rf'(?:(?:{operand})(?: (?:{_OPERATOR}) (?=[\w"(])|(?=[),\n])))++(?<! )'


# Reads alike in both syntaxes, and ends before a newline. The bound keeps it within the parser's limits.
PRINTED_EXPRESSION = rf"(?=.{{1,4000}}+\n){_chain(2)}"
