"""Expand `$(NAME)`, `$(NAME:default)` and `$FUNCTION(...)` in configurations, transforms and submit files.

The rule to match. HTCondor finds the leftmost complete macro, replaces it by its unexpanded value, and
searches the whole text again until none is left. So a macro can be assembled from pieces, as in
`$(QUEUE_$(VO))`. Done literally, that takes quadratic time, and never ends if two macros name each other.

How it is done here. A text is split once into literal pieces and macros, and the split is cached. Each macro
is then expanded recursively, and the results are joined. This equals HTCondor's result as long as no piece
ends in the start of a macro, such as `$(QUEUE_`, which the next piece could complete. Every literal piece and
every value is tested for that (`_ends_open`), and from the first that does, the rest of the text is rewritten
HTCondor's way (`Expansion._rewrite`).

Three things happen at other times:

- `$(DOLLAR)` becomes `$` last of all (`Expansion.finish`), so that it starts no macro.
- `$$(NAME)` is left alone: it is expanded when a job is matched.
- In `A = $(A) x`, the reference to `A` is replaced at assignment (`splice_self`), so it is no cycle.

Limits. The macros being expanded form a stack, so a cycle is reported by name. Depth, size and work are
bounded by `config.limits`.

Job text. A transform's scope gives text from a job in an encoded form that holds no `$`, so it never becomes
a macro (see `transform.taint`). Functions decode their operands with `reveal`, and encode their results with
`conceal`.
"""

import re
from collections.abc import Callable, Container, Iterator

from shunter.cache import Cache
from shunter.config.errors import MacroError
from shunter.config.limits import MAX_MACRO_DEPTH, MAX_MACRO_STEPS, MAX_VALUE_SIZE
from shunter.config.scope import MacroScope
from shunter.config.text import SourceText

# A default may hold little but parenthesised groups, each ending at its first `)`. The bounded repeats keep
# a text full of unclosed macros from taking quadratic time.
_PLAIN = r"[\w./$ ,\\:]*+"
_MACRO = re.compile(
    r"\$(?:\$"
    rf"|(ENV|)\(([\w./]*+)(?::((?:{_PLAIN}(?:\([^()]*+){{1,32}}+\)){{0,32}}+{_PLAIN}))?\)"
    r"|(INT|REAL|STRING|EVAL|SUBSTR|CHOICE|RANDOM_CHOICE|RANDOM_INTEGER|BASENAME|DIRNAME|F(?i:[pnxdqabfwu]*+))"
    r"\(([^)]*+)\))",
    re.ASCII,
)
_MACRO_START = re.compile(r"\$\w*+(?:\(|\Z)", re.ASCII)
# Copying this many characters counts as one step.
_STEP_SIZE = 256


_NO_SCOPE = MacroScope()


class Macro:
    """One use of a macro, `$function(body:default)`, at `start:end`. `function` is empty in `$(NAME)`."""

    __slots__ = ("body", "default", "end", "function", "start")

    def __init__(self, match: re.Match[str]) -> None:
        self.function: str = match[4] or match[1]
        self.body: str = match[5] if match[4] else match[2]
        self.default: str | None = match[3]
        self.start, self.end = match.span()

    @property
    def is_dollar(self) -> bool:
        """Whether this is `$(DOLLAR)`."""
        return self.body.lower() == "dollar" and not self.function and self.default is None


def find_macros(text: str) -> Iterator[Macro]:
    """Yield the outermost well-formed macro references, such as `$(NAME)`, left to right.

    `$$(...)` is skipped, since it is expanded only when a job is matched.
    """
    for match in _MACRO.finditer(text, 0, text.rfind(")") + 1):
        if match.lastindex:
            yield Macro(match)


def expand(text: str, scope: MacroScope, name: str = "", *, lenient: bool = False) -> str:
    """Return `text` with its macros, such as `$(NAME)`, expanded from `scope`. May raise MacroError.

    If `text` is a macro's value, `name` is that macro, for reporting cycles. With `lenient`, a macro function
    that cannot use its arguments does not raise, and gives the text that HTCondor would go on with.
    """
    if "$" not in text:
        return text
    expansion = Expansion(scope, lenient)
    return expansion.finish(expansion.value_of(name, text) if name else expansion.partly(text))


def _ends_open(text: str) -> bool:
    """Whether what follows `text` could complete a macro."""
    return _MACRO_START.search(text, text.rfind(")") + 1) is not None


def _settled_size(text: str) -> int:
    """How much of the start of `text` can never be part of a macro."""
    starts = re.finditer(r"(?a)\$\$|(\$\w*+(?:[($]|\Z))", text)
    return next((start.start() for start in starts if start[1]), len(text))


def _split(text: str) -> tuple[list[tuple[str, Macro]], str] | None:
    """Each macro with the text before it, and the rest; None if the pieces could combine."""
    parts = []
    position = 0
    for macro in find_macros(text):
        if not macro.is_dollar:
            before = text[position : macro.start]
            if _ends_open(before):
                return None
            parts.append((before, macro))
            position = macro.end
    return parts, text[position:]


split_macros = Cache(_split, lambda text: 2 * len(text) + 200 * text.count("$")).__getitem__


def _too_large() -> MacroError:
    return MacroError(f"the value grows past {MAX_VALUE_SIZE:,} characters", rule="limit")


class Expansion:
    """The state of one call of `expand`: the stack of macros being expanded, and the work left."""

    __slots__ = ("_open", "_steps", "is_lenient", "scope")

    def __init__(self, scope: MacroScope, is_lenient: bool = False) -> None:
        self.scope = scope
        self.is_lenient = is_lenient
        self._open: list[str] = []
        self._steps = MAX_MACRO_STEPS

    def partly(self, text: str) -> str:
        """Expand the macros in a text, except for `$(DOLLAR)`, which is left for `finish`."""
        split = split_macros(text)
        if split is None:
            return self._rewrite(text)
        result = ""
        for before, macro in split[0]:
            value = self._replacement(macro)
            result += before + value
            if len(result) > MAX_VALUE_SIZE:
                raise _too_large()
            if "$" in value and macro.end < len(text) and _ends_open(value):
                return self._rewrite(result + text[macro.end :])
        return result + split[1]

    def finish(self, text: str) -> str:
        """Replace `$(DOLLAR)` by `$`.

        This is the last stage of expansion, so that the `$` starts no macro.
        """
        if "$(" not in text:
            return text
        pieces: list[str] = []
        position = 0
        for macro in find_macros(text):
            # Straight after a new `$`, HTCondor reads `$$(DOLLAR)`, which it leaves alone.
            if macro.is_dollar and not (pieces and macro.start == position):
                pieces.append(text[position : macro.start + 1])
                position = macro.end
        return "".join(pieces) + text[position:]

    def value_of(self, name: str, text: str) -> str:
        """Expand `text`, the value of the macro `name`, except for `$(DOLLAR)`.

        Raises MacroError on a cycle. `name` is empty for text that is not a macro's value.
        """
        key = name.lower()
        if key and key in self._open:
            raise self._cycle([link.upper() for link in self._open[self._open.index(key) :] if link])
        if len(self._open) >= MAX_MACRO_DEPTH:
            raise MacroError(f"macros are nested more than {MAX_MACRO_DEPTH} deep", rule="limit")
        self._open.append(key)
        text = self.partly(text)
        self._open.pop()
        self._spend(len(text) // _STEP_SIZE)
        return text

    def _cycle(self, names: list[str]) -> MacroError:
        chain = " -> ".join(f"`{name}`" for name in [*names, names[0]])
        help = "give one of them a value that does not depend on the others"
        error = MacroError(f"macros refer to each other in a circle: {chain}", help, rule="macro-cycle")
        spans = [(span, f"the value of `{name}`") for name in names if (span := self.scope.value_span(name))]
        if spans:
            error.span, error.related = spans[0][0], tuple(spans[1:])
        return error

    def _replacement(self, macro: Macro) -> str:
        self._spend(1)
        name = ""
        if not macro.function:
            value = self.scope.lookup(macro.body)
            if value:
                name = macro.body
            else:
                if value is None and macro.default is None:
                    self.scope.note_undefined(macro.body)
                value = macro.default or ""
        elif macro.function == "ENV":
            value = self.scope.getenv(macro.body)
            if value is None:
                value = "UNDEFINED" if macro.default is None else macro.default
        else:
            from shunter.config.functions import call

            value = call(macro.function, macro.body, self)
            self._spend(10 + len(value) // _STEP_SIZE)
        return self.value_of(name, value) if "$" in value else value

    def _rewrite(self, text: str) -> str:
        done = ""
        while macro := next((macro for macro in find_macros(text) if not macro.is_dollar), None):
            text = text[: macro.start] + self._replacement(macro) + text[macro.end :]
            self._spend(text.count("$", 0, macro.start) + len(text) // (16 * _STEP_SIZE))
            settled = _settled_size(text)
            done += text[:settled]
            text = text[settled:]
            if len(done) + len(text) > MAX_VALUE_SIZE:
                raise _too_large()
        return done + text

    def _spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise MacroError(f"expanding the macros takes more than {MAX_MACRO_STEPS:,} steps", rule="limit")


def splice_self(
    keys: Container[str],
    value: SourceText,
    old_value: Callable[[str], SourceText | None],
    scope: MacroScope = _NO_SCOPE,
) -> SourceText:
    """Replace a setting's references to itself by its earlier value, as in `A = $(A) more`.

    `keys` are the setting's lower-case names, with and without any subsystem prefix. `old_value` returns the
    earlier value for a name, or None. Other macros are left unexpanded.
    """
    if "$" not in value.text:
        return value
    parts: list[SourceText] = []
    position = 0
    for macro in find_macros(value.text):
        if macro.function[:1] not in ("", "F") or macro.body.lower() not in keys:
            continue
        old = old_value(macro.body)
        if macro.function:
            from shunter.config.functions import file_macro

            path = old.text if old else macro.body
            if "$" in path:
                raise MacroError(f"`${macro.function}({macro.body})` needs a value without macros here")
            old = SourceText(file_macro(macro.function[1:], path, scope), value, macro.start)
        elif old is None or not old.size:
            default = value.slice(macro.end - 1 - len(macro.default or ""), macro.end - 1)
            old = splice_self(keys, default, old_value, scope)
        parts += value.slice(position, macro.start), old
        position = macro.end
    if not parts:
        return value
    parts.append(value.slice(position))
    result = SourceText.join([part for part in parts if part.size] or parts[:1])
    if result.size > MAX_VALUE_SIZE:
        raise _too_large()
    return result


def substitute_self(name: str, text: str, old_value: str | None, scope: MacroScope = _NO_SCOPE) -> str:
    """Return the text that `name = text` stores, with `old_value` in place of each `$(name)`."""
    if "$" not in text or name.lower() not in text.lower():
        return text
    old = SourceText.of(old_value or "", "")
    return splice_self((name.lower(),), SourceText.of(text, ""), lambda _: old, scope).text
