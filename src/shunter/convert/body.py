"""Convert one old-syntax ad to the statements of a transform."""

import re
from collections.abc import Callable
from typing import TypeVar

from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.nodes import LOOSE_ELVIS, Binary, Call, Literal, Node, references, rewrite, walk
from shunter.classad.syntax.plain import is_attribute_name
from shunter.classad.values import Value
from shunter.config.errors import excerpt
from shunter.convert.comments import TAIL
from shunter.convert.dialect import regrouped
from shunter.convert.entries import OldEntry
from shunter.convert.macros import MacroMasker, names_in
from shunter.convert.printing import comment_lines, expression_text, read_back, strings_of
from shunter.convert.report import ConversionLog
from shunter.transform.inlining import is_constant, reads_any
from shunter.transform.old_syntax import (
    PREFIXES,
    OldAd,
    OldAttribute,
    OldSyntaxError,
    condition_of,
    on_job,
    value_in,
)

T = TypeVar("T")

_CHANGING = ("time", "currenttime", "daytime", "random", "usermap")


class Body:
    """Converts an ad in the old route syntax to the statements of a transform.

    It handles Requirements and the `copy_`, `delete_`, `set_` and `eval_set_` attributes. Subclasses add what
    is particular to a job transform or a route.
    """

    def __init__(self, entry: OldEntry, macros: MacroMasker, report: ConversionLog) -> None:
        self.ad = dict(entry.ad)
        self._comments = dict(entry.comments)
        self._macros = macros
        self._report = report
        # Attributes that are neither edits nor otherwise accounted for.
        self._unused = {key for key, attribute in self.ad.items() if not attribute.edit[0]} - {"name"}

    def lines(self) -> list[str]:
        """The lines of the transform, with the ad's comments."""
        head, edits, tail = self._head(), self._edits(), self._tail()
        head += self._variables()
        leftover = [line for key in [*self.ad, TAIL] for line in self._comments_for(key)]
        sections = [section for section in (head, edits, tail, leftover) if section]
        return [line for section in sections for line in ["", *section]][1:] or ["REQUIREMENTS true"]

    def fixed_value(self, key: str, reason: str) -> Value:
        """The value of an attribute that HTCondor evaluated when it loaded the ad.

        `reason` tells the user why macros in it must be written out.
        """
        self._unused.discard(key)
        return self._guarded(key, lambda: value_in(self._written_out(key, reason), key))

    def _head(self) -> list[str]:
        lines = self._comments_for("name")
        if "requirements" in self.ad:
            reason = "REQUIREMENTS does not expand macros"
            node = self._inlined("requirements", condition_of, self._written_out("requirements", reason))
            lines += [
                *self._comments_for("requirements"),
                f"REQUIREMENTS {self._stored(node, 'requirements')}",
            ]
        return lines

    def _tail(self) -> list[str]:
        return []

    def _edits(self) -> list[str]:
        """The edits, in HTCondor's order of kinds. Within a kind, order matters only for COPY and EVALSET."""
        lines = []
        for keyword in PREFIXES.values():
            for key in sorted(self.ad) if keyword in ("COPY", "EVALSET") else self.ad:
                if self.ad[key].edit[0] == keyword and (statements := self._edit(key)):
                    lines += [*self._comments_for(key), *statements]
        return lines

    def _edit(self, key: str) -> list[str]:
        attribute = self.ad[key]
        keyword, name = attribute.edit
        if not is_attribute_name(name):
            raise OldSyntaxError(f"{excerpt(attribute.name)} names no attribute", attribute.span)
        if keyword == "DELETE":
            return [f"DELETE {name}"]
        if keyword == "EVALSET":
            return [f"EVALSET {name} {self._evaluated_text(self._evaluated(key))}"]
        if keyword == "SET":
            if isinstance(attribute.node, Literal) and not _can_be_stored(attribute.node):
                self._report_line_break(attribute)
                return [f"EVALSET {name} {self._evaluated_text(attribute.node)}"]
            return [f"SET {name} {self._stored(attribute.node, key)}"]
        node = attribute.node
        target = node.value if isinstance(node, Literal) else self.fixed_value(key, "it is computed")
        if isinstance(target, str) and (
            "$" in (shown := self._macros.restored(target)) or is_attribute_name(shown)
        ):
            return [f"COPY {name} {shown}"]
        message = f"`{attribute.name}` had no effect, since its value is not a name in quotes; it is left out"
        self._report.warn("no-effect", message, attribute.span)
        return []

    def _variables(self) -> list[str]:
        """The ad's other attributes: as variables if a macro reads them, and else as comments."""
        read = {name.lower() for each in self.ad.values() for name in names_in(each.source.text)}
        lines = []
        for key, attribute in self.ad.items():
            if attribute.edit[0] or not (key in read or key in self._unused):
                continue
            line = f"{attribute.name} = {self._variable_text(attribute)}"
            if key in read:
                lines.append(line)
            else:
                message = f"`{attribute.name}` had no effect on the job, and is left as a comment"
                help = f"to give it to the job, write `SET {attribute.name} ...`"
                self._report.warn("no-effect", message, attribute.span, help)
                lines += [*self._comments_for(key), *comment_lines(line)]
        return lines

    def _variable_text(self, attribute: OldAttribute) -> str:
        node = attribute.node
        if isinstance(node, Literal) and isinstance(node.value, str) and "\n" not in node.value:
            return self._macros.restored(node.value)
        return expression_text(node, self._macros)

    def _comments_for(self, key: str) -> list[str]:
        return [line for text in self._comments.pop(key, []) for line in comment_lines(text)]

    def _needed(self, key: str) -> list[str]:
        """The attribute, and those of the ad's own that it reads, directly or not."""
        found = [key]
        for each in found:
            node = self._macros.opened(self.ad[each]).node
            names = {name.name.lower() for name in references(node) if reads_any(name, self.ad)}
            found += sorted(names.difference(found))
        self._unused.difference_update(found)
        return found

    def _written_out(self, key: str, reason: str) -> OldAd:
        return {each: self._macros.written_out(self.ad[each], reason) for each in self._needed(key)}

    def _on_job(self, key: str) -> Node:
        """The attribute's expression, with the ad's own attributes inlined so that it reads only the job."""
        ad = {each: self._macros.opened(self.ad[each]) for each in self._needed(key)}
        return self._inlined(key, lambda ad: on_job(ad[key].node, ad), ad)

    def _inlined(self, key: str, inline: Callable[[OldAd], Node], ad: OldAd) -> Node:
        attribute = self.ad[key]
        node = self._guarded(key, lambda: inline(ad))
        for part in walk(node):
            if isinstance(part, Call) and part.name.lower() in _CHANGING and is_constant(part):
                message = f"`{part.name}()` in `{attribute.name}` ran once at load, and now runs for each job"
                self._report.warn("changed-value", message, attribute.span)
        if (as_read := regrouped(node)) is None:
            return node
        message = (
            f"`{attribute.name}` is not grouped as it looks, because HTCondor rewrote it without parentheses"
        )
        self._report.warn(
            "kept-quirk", message, attribute.span, "the output does the same; check that it is meant"
        )
        return as_read

    def _guarded(self, key: str, compute: Callable[[], T]) -> T:
        try:
            return compute()
        except EvaluationError as error:
            raise OldSyntaxError(f"`{self.ad[key].name}`: {error.message}", self.ad[key].span) from None

    def _evaluated(self, key: str) -> Node:
        """The expression that an `eval_set_` really evaluated, with HTCondor's quirks applied."""
        attribute = self.ad[key]
        node = self._on_job(key) if len(self._needed(key)) > 1 else attribute.node
        if any(found.prefix == "target" for found in references(node)):
            message = f"`TARGET` is undefined in `{attribute.name}`, as it was"
            self._report.warn("kept-quirk", message, attribute.span, "to read the job, leave `TARGET.` out")
        strings, as_read = strings_of(node), read_back(node, old=False)
        if any("\n" in text for text in strings) or as_read is None or len(as_read) != len(strings):
            self._report_line_break(attribute)
        elif as_read != strings:
            message = f"HTCondor undid the backslashes in `{attribute.name}` twice; the output has its result"
            self._report.warn("kept-quirk", message, attribute.span, "check that it is meant")
            changed = dict(zip(strings, as_read, strict=True))
            return rewrite(node, lambda part: _with_strings(part, changed))
        return node

    def _evaluated_text(self, node: Node) -> str:
        return expression_text(node, self._macros, evaluated=True)

    def _stored(self, node: Node, key: str) -> str:
        if not _can_be_stored(node):
            message = (
                f"no transform can spell a string in `{self.ad[key].name}`, and HTCondor could not run it"
            )
            raise OldSyntaxError(message, self.ad[key].span, "take out the line break or the final backslash")
        return expression_text(node, self._macros)

    def _report_line_break(self, attribute: OldAttribute) -> None:
        message = f"an escape made HTCondor skip `{attribute.name}` or the whole route; now it runs"
        self._report.warn("changed-value", message, attribute.span)


class JobTransformBody(Body):
    """Converts a JOB_TRANSFORM_ setting in the old syntax to statements."""

    def lines(self) -> list[str]:
        """The lines of the transform. Warns of each `?:` whose meaning depends on the version."""
        for attribute in self.ad.values():
            if any(map(_depends_on_version, walk(attribute.node))):
                message = (
                    f"`?:` in `{attribute.name}` is read as HTCondor 23.0 read it; newer ones bind it tighter"
                )
                self._report.warn("kept-quirk", message, attribute.span, "check the added parentheses")
        return super().lines()


def _depends_on_version(node: Node) -> bool:
    sides = node.children() if isinstance(node, Binary) and node.op == LOOSE_ELVIS else ()
    return any(isinstance(side, Binary) and side.op != LOOSE_ELVIS for side in sides)


def _can_be_stored(node: Node) -> bool:
    strings = strings_of(node)
    return not re.search(r"[\r\n]", "".join(strings)) and read_back(node, old=True) == strings


def _with_strings(node: Node, changed: dict[str, str]) -> Node:
    return Literal(changed[node.value]) if isinstance(node, Literal) and isinstance(node.value, str) else node
