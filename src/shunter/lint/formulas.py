"""The expressions that a site wrote, with the types, units and constant values of their parts.

Rules that judge by meaning work on formulas, wherever those stand: in a statement, in a variable that the
router or a stock transform evaluates, or in a setting of the schedd. Macros whose text is the same for every
job are inlined first, so a finding points at the definition that holds the fault.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from shunter.analysis.attributes import CONDITION, JOB_ATTRIBUTES, SLOT_ATTRIBUTES, Domain
from shunter.analysis.dataflow import always_precedes
from shunter.analysis.def_use import ATTRIBUTE, SETTERS, SETTING, Step, attribute
from shunter.analysis.inlining import inline_macros
from shunter.analysis.macro_ast import MaskedExpression
from shunter.classad.analysis.inference import UNKNOWN, infer_types
from shunter.classad.analysis.types import Type
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate_or_error
from shunter.classad.eval.functions.registry import find_function
from shunter.classad.syntax.nodes import Call, Literal, Node, Reference, unwrap
from shunter.classad.values import Value
from shunter.config.macros import Macro
from shunter.config.text import SourceText
from shunter.lint.vocabulary import MATCHING, SIZES, VARIABLES, domain_by_suffix, setting_domain

if TYPE_CHECKING:
    from shunter.lint.site import Site

# How many statements back the type of an attribute or a variable is followed.
LOOK_BACK = 2
_MOST_VARIANTS = 250


def formulas_of(site: Site) -> Iterator[Formula]:
    """Yield a `Formula` for each expression that the site wrote, leaving out any that does not parse."""
    found = [site.formula_at(step) for step in site.steps if step.has_expression]
    found += [
        Formula(site, each.name, each.value, each.step) for each in site.bindings if each.key in VARIABLES
    ]
    found += [variant for formula in found for variant in formula.variants()]
    return (formula for formula in found if formula.value.tree)


class Formula:
    """A ClassAd expression from the site's configuration, with inferred types and constant values.

    It is the value given to `name` by the statement `step` or, if that is None, by a setting. `inlined` is
    the expression after substituting the macros whose text is the same for every job. `value` is `inlined` if
    that parses, and otherwise the expression as written.
    """

    def __init__(
        self, site: Site, name: str, value: MaskedExpression, step: Step | None, look_back: int = LOOK_BACK
    ) -> None:
        self.site, self.name, self.step, self._look_back = site, name, step, look_back
        self.keyword = step.keyword if step else "="
        self.value = self.inlined = value
        if value.macros and self.keyword != "REQUIREMENTS":
            self.inlined = inlined = MaskedExpression(
                inline_macros(value.source, self._text_of), value.evaluates
            )
            if inlined.tree and not inlined.masked[inlined.tree.end :].strip():
                self.value = inlined
        self.has_inlined_macros = self.value.source.text != value.source.text

    def as_written(self) -> Formula:
        """The formula with none of its macros inlined."""
        if not self.has_inlined_macros or self.step is None or self.step.value.tree is None:
            return self
        written = Formula(self.site, self.name, self.step.value, self.step)
        written.value = self.step.value
        return written

    def variants(self) -> Iterator[Formula]:
        """Yield a copy of the formula for each possible text of one `$(variable)`, with that text put in.

        The variable is the first in the formula to which routes or branches give different values. Yields
        nothing if there is none.
        """
        for macro in self.value.macros if self.step and self.keyword != "REQUIREMENTS" else ():
            key, source = macro.body.lower(), self.value.source
            values = self.site.flow.values(key, self.step) if self.step and key not in VARIABLES else None
            if (
                values
                and 1 < len(values) <= _MOST_VARIANTS
                and self.value.source.text[macro.start : macro.end] == f"$({macro.body})"
            ):
                for value in values:
                    parts = (source.slice(0, macro.start), value.source, source.slice(macro.end))
                    if value.source.size and not any(each.body.lower() == key for each in value.macros):
                        text = SourceText.join(part for part in parts if part.size)
                        variant = Formula(
                            self.site, self.name, MaskedExpression(text, self.value.evaluates), self.step
                        )
                        variant.has_inlined_macros = True
                        yield variant
                return

    def _text_of(self, macro: Macro) -> SourceText | None:
        """The macro's text if it is the same for every job. One with a known unit says more as it is."""
        key = macro.body.lower()
        if macro.function or key in VARIABLES or key.startswith(ATTRIBUTE):
            return None
        if self.step is None:
            is_fixed = key in self.site.flow.settings and not self.site.flow.writers(key)
            return self.site.flow.settings[key].value.source if is_fixed else None
        values = self.site.flow.values(key, self.step) or []
        return values[0].source if len(values) == 1 else None

    @cached_property
    def domain(self) -> Domain | None:
        """The expected type, unit and range of the formula's result, or None if they are not known."""
        if self.keyword == "REQUIREMENTS":
            return CONDITION
        if self.keyword == SETTING:
            return setting_domain(self.name)
        if self.keyword in SETTERS:
            return known.domain if (known := JOB_ATTRIBUTES.get(self.name.lower())) else None
        return VARIABLES.get(self.name.lower().rpartition(".")[2])

    @property
    def is_matching(self) -> bool:
        """Whether it is evaluated against a slot, as a job's Requirements and Rank are."""
        return self.keyword != "REQUIREMENTS" and self.name.lower().removeprefix("append_") in MATCHING

    @cached_property
    def _types(self) -> dict[int, Type]:
        return infer_types(self.value.tree, self._type_of_name) if self.value.tree else {}

    def type(self, node: Node | None = None) -> Type:
        """Return the possible types of a subexpression or, by default, of the whole expression."""
        return self._types.get(id(node or self.value.tree), UNKNOWN)

    @cached_property
    def _varying(self) -> set[int]:
        found: set[int] = set()
        for node in reversed(self.value.nodes):
            if type(node) is Call:
                varies = not ((function := find_function(node.name)) and function.pure)
            else:
                varies = type(node) is Reference or (type(node) is Literal and self.value.holds_macro(node))
            if varies or any(id(child) in found for child in node.children()):
                found.add(id(node))
        return found

    def constant(self, node: Node) -> Value | None:
        """Return a subexpression's value if it is the same for every job, and otherwise None."""
        if type(node := unwrap(node)) is Literal:
            return None if self.value.holds_macro(node) else node.value
        if id(node) in self._varying:
            return None
        return evaluate_or_error(compile_expression(node), None, None, self.site.context)

    def number(self, node: Node) -> float | None:
        """Return a subexpression's value if it is a constant number, and otherwise None."""
        value = self.constant(node)
        return value if type(value) is int or type(value) is float else None

    def domain_of(self, node: Node) -> Domain | None:
        """Return the type, unit and range of the attribute or variable that a node names.

        Returns None if the node is not a name, or nothing is known about that name.
        """
        if type(node) is not Reference or node.prefix is None:
            return None
        key = node.name.lower()
        if self.value.holds_macro(node):
            key = macro.body.lower() if (macro := self.value.macro_at(node)) else ""
            if not key.startswith(ATTRIBUTE):
                return VARIABLES.get(key) or domain_by_suffix(key)
            # Pasted text is an expression, but a string loses its quotes.
            known = JOB_ATTRIBUTES.get(key.removeprefix(ATTRIBUTE))
            return known.domain if known and known.domain.type != Type.STRING else None
        tables = [JOB_ATTRIBUTES]
        if self.keyword != SETTING and node.prefix == "target":
            tables = [SLOT_ATTRIBUTES]
        elif self.is_matching:
            tables.append(SLOT_ATTRIBUTES)
        return next((table[key].domain for table in tables if key in table), None)

    def only_writer(self, reference: Reference) -> Step | None:
        """Return the statement that sets a referenced attribute, or None unless exactly one does.

        It is also None if that statement may not have run by the time this formula is evaluated.
        """
        if self.step is None or reference.prefix not in ("", "my"):
            return None
        writers = self.site.flow.writers(attribute(reference.name), self.step.route)
        if len(writers) != 1 or writers[0].keyword not in SETTERS or writers[0] is self.step:
            return None
        is_stored = self.keyword in ("SET", "DEFAULT")
        return writers[0] if is_stored or always_precedes(writers[0], self.step) else None

    def _type_of_name(self, reference: Reference) -> Type:
        key, samples, domain = reference.name.lower(), self.site.samples, self.domain_of(reference)
        usual = domain.type if domain else UNKNOWN
        if self.value.holds_macro(reference):
            macro = self.value.macro_at(reference)
            return usual | self._real_if_made_so(macro.body.lower()) if macro else UNKNOWN
        if reference.prefix == "target" and self.keyword != SETTING:
            return samples.slot_types.get(key, usual)
        if (writer := self.only_writer(reference)) and (writer.value.constant is not None or not domain):
            return self._type_written(writer) & Type.VALUE or UNKNOWN
        is_written = self.step and self.site.flow.earlier_writers(attribute(key), self.step)
        found = usual if is_written else samples.job_types.get(key, usual) | (usual if domain else Type(0))
        if found == UNKNOWN and self.is_matching and not reference.prefix:
            found = samples.slot_types.get(key, UNKNOWN)
        return found if key in SIZES else found | self._real_if_made_so(attribute(key))

    def _type_written(self, writer: Step) -> Type:
        if not self._look_back:
            return UNKNOWN
        return self.site.formula_at(writer, self._look_back - 1).type()

    def _real_if_made_so(self, key: str) -> Type:
        """REAL if the site's last statement before this one to write the name may give it a real."""
        writers = self.site.flow.earlier_writers(key, self.step) if self.step else []
        is_own = writers and self.site.is_own(writers[-1])
        return self._type_written(writers[-1]) & Type.REAL if is_own else Type(0)
