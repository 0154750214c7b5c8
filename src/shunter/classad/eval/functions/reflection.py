"""Built-in functions that work on expressions rather than on their values."""

from collections.abc import Iterator
from functools import lru_cache

from shunter.cache import Cache
from shunter.classad.ad import line_name, line_node, line_text
from shunter.classad.eval.compiler import compile_metered
from shunter.classad.eval.functions.conversion import to_text
from shunter.classad.eval.functions.registry import function, special_form
from shunter.classad.eval.lookups import select
from shunter.classad.eval.scope import Code, List, MadeList, Nowhere, RecordScope, Scope, weigh_code
from shunter.classad.formats.fast.templates import Templates
from shunter.classad.limits import MAX_DEPTH, EvaluationError, check_length
from shunter.classad.strings import lower
from shunter.classad.syntax.nodes import Call, Node, Reference
from shunter.classad.syntax.parser import ParseError, parse
from shunter.classad.syntax.printer import indented_pieces, unparse
from shunter.classad.values import ERROR, UNDEFINED, Value, is_true

_STEPS_PER_PARSED_CHARACTER = 4
_STEPS_PER_INSPECTED_NODE = 4
_LONGEST_KEPT_LINE = 1024


def _printed(node: Node) -> str:
    pieces = indented_pieces(node)
    check_length(sum(map(len, pieces)))
    return "".join(pieces)


_templates = Templates(lambda line: unparse(line_node(line)))


# Only short lines are kept, since indentation makes a text's size hard to foresee.
@lru_cache(maxsize=256)
def _printed_line(line: str) -> str:
    """`unparse()` of one attribute. It is cached because a stock CE asks for every job's Requirements."""
    is_flat_expression = type(line) is str and "{" not in line and "[" not in line and " " in line_text(line)
    return (is_flat_expression and _templates.fill(line_name(line), line)) or _printed(line_node(line))


@special_form("unparse", 1, 1)
def unparse_attribute(call: Call, codes: list[Code]) -> Code:
    """`unparse(name)`: the text of an attribute's expression."""
    if type(call.arguments[0]) is not Reference:
        return ERROR
    # HTCondor looks the argument up by its text, so `MY.x` is never found.
    key = unparse(call.arguments[0]).lower()

    def run(scope: Scope) -> Value:
        line = scope.lines.get(key)
        if line is not None and len(line) <= _LONGEST_KEPT_LINE:
            text = _printed_line(line)
        elif (node := scope.own_node(key)) is not None:
            text = _printed(node)
        else:
            return ""
        scope.context.spend(len(text) // 4)
        return text

    return run


def _compile_text(text: str) -> Code:
    try:
        return compile_metered(parse(text, lenient=True))
    except ParseError:
        return ERROR


_compiled_texts = Cache(_compile_text, weigh_code)


@function("eval", 1, 1, pure=False)
def evaluate_text(scope: Scope, value: Value) -> Value:
    """`eval(text)`: parse the text as an expression and evaluate it."""
    text = to_text(scope, value)
    if not isinstance(text, str):
        return ERROR
    scope.context.spend(_STEPS_PER_PARSED_CHARACTER * len(text))
    return scope.run(_compiled_texts[text])


def _container(reference: Reference, scope: Scope) -> Value:
    """The value of what stands before the dot."""
    if reference.scope is None:
        return scope
    text = unparse(reference.scope)
    scope.context.spend(_STEPS_PER_PARSED_CHARACTER * len(text))
    return scope.run(_compiled_texts[text]) if text else scope.root()


def _definition(reference: Reference, scope: Scope) -> tuple[Scope, Code] | None:
    container = _container(reference, scope)
    if isinstance(container, List):
        return Nowhere(scope.context), select(container, reference.name.lower(), scope)
    if not isinstance(container, Scope):
        return None
    return container.find(reference.name.lower(), bare=reference.scope is None)


@special_form("unresolved", 1, 2)
def unresolved(call: Call, codes: list[Code]) -> Code:
    """`unresolved(name, pattern)`: the names that an attribute needs and its ad lacks.

    With a pattern, the result is whether any of those names matches.
    """
    reference = call.arguments[0]
    if type(reference) is not Reference:
        return ERROR

    def run(scope: Scope) -> Value:
        found = _definition(reference, scope)
        if found is None:
            return UNDEFINED
        home = found[0]
        names = _missing_names(home.own_node(reference.name.lower()), home)
        if len(codes) == 1:
            return ",".join(names)
        pattern = scope.run(codes[1])
        if type(pattern) is not str:
            raise EvaluationError("the second argument of `unresolved` is not a string")
        from shunter.classad.eval.functions.patterns import any_match

        return any_match(scope, f"(*NOTEMPTY){pattern}", "i", names)

    return run


def _missing_names(tree: Node | None, home: Scope) -> list[str]:
    """The names that the tree needs, through other attributes too, and that its own ad lacks."""
    missing: dict[str, str] = {}
    pending = [(tree, home, 0)] if tree else []
    while pending:
        node, scope, depth = pending.pop()
        scope.context.spend(_STEPS_PER_INSPECTED_NODE)
        if type(node) is not Reference:
            pending += [(child, scope, depth) for child in reversed(node.children())]
            continue
        container, key = _container(node, scope), node.name.lower()
        if container is UNDEFINED and node.scope is not None:
            name = f"{unparse(node.scope)}.{node.name}"
            missing.setdefault(lower(name), name)
        elif not isinstance(container, Scope) or depth > MAX_DEPTH:
            return []
        elif (found := container.find(key, bare=False)) is None:
            missing.setdefault(key, node.name)
        elif (definition := found[0].own_node(key)) is not None:
            pending.append((definition, found[0], depth + 1))
    return [missing[key][7:] if key.startswith("target.") else missing[key] for key in sorted(missing)]


def _in_each(call: Call, codes: list[Code], scope: Scope) -> Iterator[Value] | Value:
    """The first argument's value in each ad of the second."""
    expression, code = call.arguments[0], codes[0]
    if type(expression) is Reference and (found := _definition(expression, scope)):
        # An attribute stands for its expression. HTCondor goes on from the ad that holds it.
        scope, code = found
    ads = scope.run(codes[1])
    if not isinstance(ads, List):
        return UNDEFINED if ads is UNDEFINED else ERROR
    return (_within(ad, code) for ad in ads.values(scope))


def _within(ad: Value, code: Code) -> Value:
    if not isinstance(ad, Scope):
        return UNDEFINED if ad is UNDEFINED else ERROR
    if isinstance(ad, RecordScope):
        # Here, unlike elsewhere, a bare name in a nested ad can reach the other ad of a match.
        ad.other = ad.outermost().other
    return ad.run(code)


@special_form("evalInEachContext", 2, 2, repeats=True)
def evaluate_in_each_context(call: Call, codes: list[Code]) -> Code:
    """`evalInEachContext(x, ads)`: the list of the values of `x` in each ad."""

    def run(scope: Scope) -> Value:
        values = _in_each(call, codes, scope)
        return MadeList(list(values), scope) if isinstance(values, Iterator) else values

    return run


@special_form("countMatches", 2, 2, repeats=True)
def count_matches(call: Call, codes: list[Code]) -> Code:
    """`countMatches(x, ads)`: the number of ads in which `x` is true."""

    def run(scope: Scope) -> Value:
        values = _in_each(call, codes, scope)
        if isinstance(values, Iterator):
            return sum(map(is_true, values))
        return 0 if values is UNDEFINED else values

    return run
