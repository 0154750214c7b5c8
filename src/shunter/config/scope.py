"""The interface through which macros find their values. A configuration, a transform and a submit file
each implement it.
"""

import os
from typing import TYPE_CHECKING

from shunter.diagnostics import Span
from shunter.release import Release, default_release

if TYPE_CHECKING:
    from shunter.classad.values import Value


class MacroScope:
    """The source of macro values, environment variables and expression results for macro expansion.

    This base class defines no macros.
    """

    __slots__ = ()

    @property
    def release(self) -> Release:
        """The release of HTCondor whose rules apply."""
        return default_release()

    def lookup(self, name: str) -> str | None:
        """Return a macro's unexpanded value, or None if it is not defined. `name` is spelt as in the text."""
        return None

    def is_defined(self, name: str) -> bool:
        """Whether the name has a value that is not empty, as `if defined` asks."""
        return bool(self.lookup(name))

    def getenv(self, name: str) -> str | None:
        """Return an environment variable's value for `$ENV(name)`, or None if it is not set."""
        return os.environ.get(name)

    def value_span(self, name: str) -> Span | None:
        """Return the position at which the macro's value was written, or None if that is not known."""
        return None

    def evaluate(self, text: str) -> "Value":
        """Evaluate a ClassAd expression outside any ad, for `$INT` and its like. May raise ParseError.

        `text` may still hold concealed job text, which each scope decodes in its own way.
        """
        from shunter.classad.eval.compiler import compile_expression
        from shunter.classad.eval.evaluation import evaluate
        from shunter.classad.syntax.parser import parse

        return evaluate(compile_expression(parse(text, old=True)))

    def evaluate_in_job(self, text: str) -> "Value":
        """Evaluate a ClassAd expression against the job being transformed, for `$EVAL`."""
        return self.evaluate(text)

    def reveal(self, text: str) -> str:
        """Decode any job text in a macro function's operand.

        A transform conceals a job's text, by hex-encoding it, so that it cannot become code. Other scopes
        return the text unchanged.
        """
        return text

    def conceal(self, text: str) -> str:
        """Encode a macro function's result, because it was made from concealed job text.

        Undone by `reveal`.
        """
        return text

    def note_unrepeatable(self) -> None:
        """Record that the expansion drew a random number, so its result must not be reused."""

    def note_undefined(self, name: str) -> None:
        """Record that `$(name)` expanded to nothing, because it has neither a value nor a default."""

    def directory(self) -> str:
        """Return the folder against which the macro function `$Ff(path)` makes a relative path absolute.

        If it is empty, as by default, the path stays relative.
        """
        return ""


class ReleaseScope(MacroScope):
    """A scope with no names, under the rules of a given release."""

    __slots__ = ("_release",)

    def __init__(self, release: Release) -> None:
        self._release = release

    @property
    def release(self) -> Release:
        return self._release
