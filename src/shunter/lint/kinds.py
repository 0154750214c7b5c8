"""Work out what kind of value each part of an expression has, where that is certain."""

from shunter.analysis.dataflow import always_precedes
from shunter.analysis.def_use import SETTERS, Step, attribute
from shunter.analysis.macro_ast import ARITHMETIC, MaskedExpression, alternatives
from shunter.classad.syntax.comparisons import COMPARISONS, IDENTITIES
from shunter.classad.syntax.nodes import (
    Binary,
    Call,
    ListNode,
    Literal,
    Node,
    Parenthesized,
    Reference,
    Unary,
    fold,
)
from shunter.classad.values import Value
from shunter.lint.site import Site
from shunter.lint.vocabulary import JOB_KINDS, SIZES, SLOT_KINDS, Kind

NUMERIC = ("number", "real")
_OF_TYPE: dict[type, Kind] = {str: "string", int: "number", float: "real", bool: "boolean"}
_RESULTS: dict[str, Kind] = {
    **dict.fromkeys(("strcat", "join", "tolower", "toupper", "substr", "string", "regexps"), "string"),
    **dict.fromkeys(("int", "floor", "ceiling", "ceil", "round", "size", "time", "strcmp"), "number"),
    **dict.fromkeys(("regexp", "member", "stringlistmember", "isundefined", "bool"), "boolean"),
    "real": "real",
}


def kind_of_value(value: Value | None) -> Kind | None:
    return _OF_TYPE.get(type(value))


class Kinds:
    """For an expression that stands at `step`, or in the configuration. "real" means: for some jobs."""

    def __init__(
        self, site: Site, expression: MaskedExpression, step: Step | None, looks_back: bool = True
    ) -> None:
        self._site, self._template, self._step, self._looks_back = site, expression, step, looks_back
        self._kinds: dict[int, Kind | None] = {}
        self._reals: dict[str, bool] = {}
        self.whole = fold(expression.tree, self._note) if expression.tree else None

    def of(self, node: Node) -> Kind | None:
        return self._kinds[id(node)]

    def constant_writer(self, reference: Reference) -> Step | None:
        """The one statement that gives the attribute its value, if that is a literal."""
        if self._step is None or reference.prefix not in ("", "my"):
            return None
        writers = self._site.flow.writers(attribute(reference.name), self._step.route)
        if len(writers) != 1 or writers[0].keyword not in SETTERS or writers[0].value.constant is None:
            return None
        is_stored = self._step.keyword in ("SET", "DEFAULT")
        return writers[0] if is_stored or always_precedes(writers[0], self._step) else None

    def _note(self, node: Node, children: list[Kind | None]) -> Kind | None:
        self._kinds[id(node)] = kind = self._infer(node, children)
        return kind

    def _infer(self, node: Node, children: list[Kind | None]) -> Kind | None:
        if choices := alternatives(node):
            kinds = {self.of(choice) for choice in choices}
            return "real" if "real" in kinds else kinds.pop() if len(kinds) == 1 else None
        match node:
            case Literal(value):
                return kind_of_value(value)
            case Reference():
                return self._of_macro(node) if self._template.holds_macro(node) else self._of_attribute(node)
            case Binary(op) if op in ARITHMETIC:
                return "real" if "real" in children else "number"
            case Binary(op) if op in (*COMPARISONS, *IDENTITIES, "&&", "||"):
                return "boolean"
            case Unary("!"):
                return "boolean"
            case Parenthesized() | Unary():
                return children[0]
            case Call(name, (ListNode(items),)) if name.lower() in ("min", "max", "sum"):
                return "real" if "real" in map(self.of, items) else None
            case Call(name):
                return _RESULTS.get(name.lower())
        return None

    def _of_macro(self, node: Reference) -> Kind | None:
        macro = self._template.macro_at(node)
        if macro is None or self._step is None or macro.body.lower().startswith("my."):
            return None
        if self._was_made_real(macro.body.lower()):
            return "real"
        values = self._site.flow.values(macro.body.lower(), self._step) or []
        kinds = {kind_of_value(value.constant) for value in values}
        return kinds.pop() if len(kinds) == 1 else None

    def _was_made_real(self, key: str) -> bool:
        """By the statement that wrote it last."""
        writers = self._site.flow.earlier_writers(key, self._step) if self._step and self._looks_back else []
        if not writers or not self._site.is_own(writer := writers[-1]):
            return False
        if key not in self._reals:
            self._reals[key] = Kinds(self._site, writer.value, writer, looks_back=False).whole == "real"
        return self._reals[key]

    def _of_attribute(self, reference: Reference) -> Kind | None:
        key, samples = reference.name.lower(), self._site.samples
        if reference.prefix is None:
            return None
        if writer := self.constant_writer(reference):
            return kind_of_value(writer.value.constant)
        if reference.prefix != "target" and key not in SIZES and self._was_made_real(attribute(key)):
            return "real"
        of_job = samples.job_kinds[key] if key in samples.job_kinds else JOB_KINDS.get(key)
        of_slot = samples.slot_kinds[key] if key in samples.slot_kinds else SLOT_KINDS.get(key)
        if reference.prefix == "target":
            return of_slot
        is_matching = self._step is not None and self._step.key in ("my.requirements", "my.rank")
        return of_job or (of_slot if is_matching and not reference.prefix else None)
