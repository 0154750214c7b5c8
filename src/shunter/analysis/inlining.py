"""Put the text of macros into a value, keeping the place where each character was written."""

from collections.abc import Callable

from shunter.config.macros import Macro, find_macros
from shunter.config.text import SourceText

# Past these, the remaining macros stay as they are.
_MAX_DEPTH = 10
_MAX_MACROS = 500
_MAX_SIZE = 100_000


def inline_macros(source: SourceText, text_of: Callable[[Macro], SourceText | None]) -> SourceText:
    """Return `source` with macros replaced, recursively, by the text that `text_of` returns for each.

    A macro stays as it is if `text_of` returns None, or once a limit on depth, count or size is reached.
    Inserted text keeps the file position of its definition.
    """
    inlined = size = 0

    def inline(source: SourceText, depth: int) -> SourceText:
        nonlocal inlined, size
        parts, done = [], 0
        for macro in find_macros(source.text) if depth and "$" in source.text else ():
            if inlined < _MAX_MACROS and size < _MAX_SIZE and (text := text_of(macro)) is not None:
                inlined, size = inlined + 1, size + text.size
                parts += [source.slice(done, macro.start), inline(text, depth - 1)]
                done = macro.end
        parts.append(source.slice(done) if done else source)
        return SourceText.join([part for part in parts if part.size] or parts[:1])

    return inline(source, _MAX_DEPTH)
