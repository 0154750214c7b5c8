"""Read the old syntax, in which a route or job transform is one ClassAd: `[ set_x = 1; ... ]`."""

from collections.abc import Iterator
from typing import NamedTuple

from shunter.cache import Cache
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.nodes import Literal, Node
from shunter.classad.syntax.parser import ParseError, parse_record
from shunter.classad.syntax.printer import unparse
from shunter.classad.values import ERROR, Value
from shunter.config.text import SourceText
from shunter.diagnostics import ShunterError, Span
from shunter.transform.inlining import inlined, reads_any, without_target

# In the order in which the groups run, each with the statement that does its work.
PREFIXES = {"copy_": "COPY", "delete_": "DELETE", "set_": "SET", "eval_set_": "EVALSET"}


class OldSyntaxError(ShunterError):
    """Raised when an old-syntax route or transform does not parse, or cannot be written as statements."""


class OldAttribute(NamedTuple):
    """One attribute of a route or transform in the old ClassAd syntax. `source` is the text of `node`."""

    name: str
    node: Node
    source: SourceText

    @property
    def span(self) -> Span:
        """Where the attribute's value is written."""
        return self.source.span()

    @property
    def edit(self) -> tuple[str, str]:
        """The statement keyword and attribute that the name stands for: ("SET", "Rank") for `set_Rank`.

        The keyword is empty unless the name starts with `copy_`, `delete_`, `set_` or `eval_set_`.
        """
        return _edits[self.name]


def _edit_named(name: str) -> tuple[str, str]:
    for prefix, keyword in PREFIXES.items():
        if name.lower().startswith(prefix):
            return keyword, name[len(prefix) :]
    return "", name


_edits = Cache(_edit_named, len)

# By lower-case name, in the order written.
OldAd = dict[str, OldAttribute]


def read_old_ad(source: SourceText, offset: int = 0) -> tuple[OldAd, int]:
    """Parse the ad that starts at `offset`, and return it and where it ends. Raises OldSyntaxError."""
    try:
        record = parse_record(source.text, offset)
    except ParseError as error:
        start = min(error.offset, max(len(source.text.rstrip()) - 1, 0))
        span = source.span(start, start + max(error.length, 1))
        raise OldSyntaxError(
            f"the ClassAd does not parse: {error.message}", span, error.help, error.code
        ) from None
    written = sorted(record.attributes, key=lambda pair: pair[1].start)
    ad = {
        name.lower(): OldAttribute(name, node, source.slice(node.start, node.end)) for name, node in written
    }
    return ad, record.end


def nodes_of(ad: OldAd) -> dict[str, Node]:
    """The ad's expressions, by key."""
    return {key: attribute.node for key, attribute in ad.items()}


def edits_of(ad: OldAd) -> list[OldAttribute]:
    """Return an old-syntax ad's `copy_`, `delete_`, `set_` and `eval_set_` attributes.

    They come in the order in which they run: by prefix as listed here, then alphabetically.
    """
    ordered = [ad[key] for key in sorted(ad)]
    return [each for keyword in PREFIXES.values() for each in ordered if each.edit[0] == keyword]


def value_in(ad: OldAd, name: str) -> Value:
    """Evaluate an attribute of an old-syntax route or transform, with no job. The attribute must exist."""
    try:
        node = inlined(ad[name.lower()].node, nodes_of(ad))
    except EvaluationError:
        return ERROR
    return evaluate_or_error(compile_expression(node))


def condition_of(ad: OldAd) -> Node:
    """Return an old-syntax ad's `Requirements`, rewritten as an expression on the job alone."""
    return without_target(inlined(ad["requirements"].node, nodes_of(ad)), "")


def on_job(node: Node, ad: OldAd) -> Node:
    """Inline an old-syntax ad's attributes into an expression, and replace TARGET, the job, by MY."""
    return without_target(inlined(node, nodes_of(ad)), "MY")


def evaluated_by(attribute: OldAttribute, ad: OldAd) -> Node:
    """Return the expression that an `eval_set_` attribute evaluates in the job.

    TARGET means the job only if the expression also reads one of the old-syntax ad's own attributes.
    """
    return on_job(attribute.node, ad) if reads_any(attribute.node, ad) else attribute.node


def as_statements(ad: OldAd) -> SourceText:
    """Convert an old-syntax ad to the text of transform statements, as HTCondor does.

    Each statement keeps the file position of the attribute that it came from.
    """
    lines = [SourceText(text + "\n", SourceText.placed("", span), 0) for text, span in _statements(ad)]
    return SourceText.join(lines or [SourceText.of("", "")])


def _statements(ad: OldAd) -> Iterator[tuple[str, Span]]:
    for key, attribute in ad.items():
        node = attribute.node
        if key == "requirements":
            yield f"REQUIREMENTS {unparse(condition_of(ad), old=True)}", attribute.span
        elif not attribute.edit[0] and key != "name":
            is_string = isinstance(node, Literal) and isinstance(node.value, str)
            text = unparse(node, old=True)
            yield f"{attribute.name} = {text[1:-1] if is_string else text}", attribute.span
    for attribute in edits_of(ad):
        keyword, name = attribute.edit
        if keyword == "DELETE":
            yield f"DELETE {name}", attribute.span
        elif keyword != "COPY":
            node = attribute.node if keyword == "SET" else evaluated_by(attribute, ad)
            yield f"{keyword} {name} {unparse(node, old=True)}", attribute.span
        elif isinstance(target := value_in(ad, attribute.name), str):
            yield f"COPY {name} {target}", attribute.span
