"""Rules for values and operands of the wrong type, and for calls that cannot work."""

import re
from collections.abc import Iterator

from shunter.analysis.attributes import CONDITION, JOB_ATTRIBUTES
from shunter.analysis.macro_ast import ARITHMETIC, MaskedExpression
from shunter.classad.analysis.inference import UNKNOWN, alternatives
from shunter.classad.analysis.predicates import own_attributes, predicates
from shunter.classad.analysis.signatures import SIGNATURES, FunctionSignature
from shunter.classad.analysis.types import Type
from shunter.classad.eval.functions.registry import FUNCTION_NAMES, Function, find_function
from shunter.classad.syntax.comparisons import COMPARISONS, IDENTITIES
from shunter.classad.syntax.nodes import (
    ELVIS,
    Binary,
    Call,
    Conditional,
    ListNode,
    Literal,
    Node,
    Reference,
    Unary,
    operands,
    references,
    unwrap,
)
from shunter.classad.syntax.parser import parse_whole
from shunter.classad.values import ERROR
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Fix, warning
from shunter.lint import impact
from shunter.lint.edits import quoted, replaced, together, wrapped
from shunter.lint.formulas import Formula
from shunter.lint.site import Site
from shunter.lint.vocabulary import NUMBER_OR_BOOLEAN
from shunter.text import closest, counted

_NO_VALUE = Type.UNDEFINED | Type.ERROR
_TYPE_TESTS = ("isstring", "isinteger", "isreal", "isboolean", "islist", "iserror")
_TRUTH_WORDS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_ORDERS = ("strcmp", "stricmp", "versioncmp")
_FOR_LISTS = {"stringlistmember": "member", "stringlistimember": "member", "stringlistsize": "size"}
_FOR_STRINGS = {"member": "stringListMember", "regexpmember": "stringList_regexpMember"}


def type_mismatches(site: Site) -> Iterator[Finding]:
    """Report a value that its attribute cannot hold, and an operand that its operator cannot take."""
    for formula in site.formulas:
        yield from filter(None, (_wrong_result(formula, node) for node in formula.value.outcomes()))
        for node in formula.value.nodes:
            if not isinstance(node, Binary | Unary | Conditional | Call):
                continue
            finding = _wrong_condition(formula, node) or _quoted_name(formula, node)
            if type(node) is Binary:
                finding = finding or _wrong_operands(formula, node) or _wrong_fallback(formula, node)
            if finding and not _tests_types(formula, node):
                notes = impact.failing_match(site, formula.step) if formula.step else ()
                yield finding._replace(notes=notes)


def _mismatch(message: str, source: SourceText, help: str, fix: Fix | None = None) -> Finding:
    return warning("type-mismatch", message, source.span(), help, fix=fix)


def _cannot_be(found: Type, wanted: Type) -> bool:
    """Whether a value that is defined is never of the wanted type."""
    return bool(found & ~_NO_VALUE) and not found & wanted


def _tests_types(formula: Formula, node: Node) -> bool:
    """Whether the author allows for an attribute in the node having another type than usual."""
    calls = (each for each in formula.value.nodes if type(each) is Call and each.name.lower() in _TYPE_TESTS)
    tested = {reference.name.lower() for call in calls for reference in references(call)}
    return any(reference.name.lower() in tested for reference in references(node))


def _wrong_result(formula: Formula, node: Node) -> Finding | None:
    value, domain, found = formula.value, formula.domain, formula.type(node)
    text, name = formula.constant(node), formula.name or "a condition"
    source = value.part(node)
    if text is ERROR and type(node) is Binary and found & ~Type.ERROR:
        return _mismatch("this is always an error", source, "is it a division by zero?")
    # The stock transform pastes the text of default_CERequirements, so a bare name works there.
    if (
        domain is None
        or "$$" in source.text
        or name.lower().endswith("cerequirements")
        or _tests_types(formula, node)
    ):
        return None
    if domain.type == Type.VALUE:
        return None
    if domain.type == Type.STRING:
        if isinstance(text, str) and type(node) is Literal and _is_quoted_code(text):
            message = f"{name} is given the text {source.text}, not its value"
            return _mismatch(message, source, "remove the quotes", _unquoted(value, node))
        if not _cannot_be(found, Type.STRING):
            return None
        fix = wrapped(source, '"', '"') if type(node) is Literal else None
        help = f"write `{quoted(source.text)}`" if fix else "give it text, in double quotes"
        return _mismatch(f"{name} must be a string, and this is {found.describe()}", source, help, fix)
    if domain.type == Type.BOOLEAN and (truth := _TRUTH_WORDS.get(source.text.lower())):
        message = f"`{source.text}` is read as an attribute, which nothing sets"
        return _mismatch(message, source, f"write `{truth}`", replaced(source, truth))
    if domain is CONDITION and found in Type.NUMBER | Type.ERROR and _is_an_amount(formula, node):
        message = f"{name} must be true or false, and any number but 0 counts as true"
        return _mismatch(message, source, "compare it with something")
    if not _cannot_be(found, Type.NUMBER if domain.unit else Type.TRUTH):
        return None
    if domain is CONDITION and type(node) is Literal and (fix := _unquoted(value, node)):
        message = f"{name} is a string here, so it is never evaluated and never true"
        return _mismatch(message, source, "remove the quotes", fix)
    fix = _unquoted_number(value, node)
    help = "remove the quotes" if fix else f"give it {domain.unit or domain.type.describe()}"
    return _mismatch(
        f"{name} must be {domain.type.describe()}, and this is {found.describe()}", source, help, fix
    )


def _is_an_amount(formula: Formula, node: Node) -> bool:
    number = formula.number(node)
    is_sum = type(node) is Binary and node.op in ("+", "-", "*", "/")
    # In a route's condition, `ternary-precedence` gives the cause.
    return node is unwrap(formula.value.tree or node) and (is_sum if number is None else number > 1)


def _is_quoted_code(text: str) -> bool:
    """Whether a string holds an attribute's name, or a call, where its value was meant."""
    known = JOB_ATTRIBUTES.get(text.lower().removeprefix("my."))
    if known and text.endswith(known.name) and known.name not in ("queue", "User"):
        return True
    call = parse_whole(text) if "(" in text else None
    return type(call) is Call and call.name.lower() in SIGNATURES


def _quoted_name(formula: Formula, node: Node) -> Finding | None:
    """A test of constants alone, one of which is an attribute's name in quotes."""
    if type(node) is Call and node.name.lower() == "isundefined":
        subjects = list(node.arguments[:1])
    else:
        subjects = [each.subject for each in predicates(node)]
    for subject in subjects:
        is_name = type(subject) is Literal and str(subject.value).lower() in JOB_ATTRIBUTES
        if (
            is_name
            and formula.constant(node) is not None
            and not (formula.step and formula.step.value.macros)
        ):
            source = formula.value.part(subject)
            message = f"{source.text} is a string, not the attribute, so this test is the same for every job"
            return _mismatch(message, source, "remove the quotes", _unquoted(formula.value, subject))
    return None


def _wrong_condition(formula: Formula, node: Node) -> Finding | None:
    match node:
        case Binary("&&" | "||") | Unary("!"):
            tested = node.children()
        case Conditional(condition):
            tested = (condition,)
        case Call(name, (condition, _, _)) if name.lower() == "ifthenelse":
            tested = (condition,)
        case _:
            tested = ()
    for operand in map(unwrap, tested):
        source, found = formula.value.part(operand), formula.type(operand)
        if type(operand) is Call and operand.name.lower() in _ORDERS and type(node) is not Unary:
            message = f"{operand.name} gives 0, which counts as false, when the two are equal"
            return _mismatch(message, source, "add `== 0` or `!= 0`")
        if _cannot_be(found, Type.TRUTH):
            message = f"`{source.text}` is {found.describe()}, and as a condition that is an error"
            is_value = type(node) is Binary and type(operand) is Literal
            help = "repeat the comparison for each value" if is_value else "compare it with something"
            return _mismatch(
                message, source, "write `!(...)` around the test" if type(node) is Unary else help
            )
    return None


def _wrong_operands(formula: Formula, node: Binary) -> Finding | None:
    value, left, right = formula.value, formula.type(node.left), formula.type(node.right)
    if not left & ~_NO_VALUE or not right & ~_NO_VALUE:
        return None
    if node.op in IDENTITIES and _cannot_be(left, right | Type.NUMBER if right & Type.NUMBER else right):
        if _is_one_of_several_spellings(formula, node):
            return None
        result = "false" if node.op == "=?=" else "true"
    elif formula.type(node) == Type.ERROR:
        result = "an error"
    else:
        return _perhaps_a_number(formula, node) if node.op[0] in "<>" else None
    if node.op in ("&", "|"):
        operator = value.operator_of(node)
        message = f"`{node.op}` works on the bits of integers, so this is always an error"
        return _mismatch(message, operator, f"write `{node.op * 2}`", replaced(operator, node.op * 2))
    culprit, other = map(unwrap, (node.left, node.right) if left == Type.STRING else (node.right, node.left))
    kind, other_kind = formula.type(culprit), formula.type(other)
    if node.op in (*COMPARISONS, *IDENTITIES):
        described = "anything" if other_kind == UNKNOWN else other_kind.describe()
        problem = f"comparing {kind.describe()} with {described} is always {result}"
    else:
        problem = f"`{node.op}` on {kind.describe()} is always an error"
    writer = formula.only_writer(culprit) if type(culprit) is Reference else None
    if writer and writer.value.tree and (fix := _unquoted_number(writer.value, writer.value.tree)):
        message = f"{writer.name.text} is a string, and {problem}"
        finding = _mismatch(message, writer.value.source, "remove the quotes", fix)
        return finding._replace(related=((value.part(node).span(), "it is used here"),))
    if fix := _unquoted_number(value, culprit):
        return _mismatch(problem, value.part(node), "remove the quotes", fix)
    if kind == Type.STRING and node.op not in ARITHMETIC and type(other) is Literal:
        help = f"write `{quoted(value.text(other))}`"
        return _mismatch(problem, value.part(node), help, wrapped(value.part(other), '"', '"'))
    if (kind | other_kind) & Type.LIST and other_kind != UNKNOWN:
        return _mismatch(problem, value.part(node), "to look for a value in a list, use `member()`")
    help = "join strings with `strcat()`" if node.op == "+" else "give both sides the same type"
    return _mismatch(problem, value.part(node), help)


def _is_one_of_several_spellings(formula: Formula, node: Binary) -> bool:
    """As in `x =?= true || x =?= "true"`, which allows for jobs that give the wrong type."""
    names = {each.name.lower() for each in references(node)}
    return any(
        names == {each.name.lower() for each in references(other)}
        and formula.type(other.left) & formula.type(other.right)
        for other in formula.value.nodes
        if type(other) is Binary and other.op in IDENTITIES
    )


def _wrong_fallback(formula: Formula, node: Binary) -> Finding | None:
    """`(xcount ?: "1") > 4` works for the jobs that have the attribute, and for no others."""
    for operand in map(unwrap, node.children()) if node.op in (*COMPARISONS, *ARITHMETIC) else ():
        if type(operand) is Binary and operand.op == ELVIS:
            usual, fallback = (formula.type(each) & ~_NO_VALUE for each in alternatives(operand))
            if Type.STRING in (usual, fallback) and usual and _cannot_be(fallback, usual):
                source = formula.value.part(operand.right)
                message = (
                    f"this fallback is {fallback.describe()} and `{formula.value.text(operand.left)}` is "
                    f"{usual.describe()}, so for one of them `{node.op}` is an error"
                )
                fix = _unquoted_number(formula.value, operand.right)
                return _mismatch(message, source, f"make the fallback {usual.describe()}", fix)
    return None


def _perhaps_a_number(formula: Formula, node: Binary) -> Finding | None:
    """A note for a quoted number beside an attribute of unknown type. Strings can be ordered too."""
    for string, other in ((node.left, node.right), (node.right, node.left)):
        if formula.type(other) == UNKNOWN and type(unwrap(other)) is Reference:
            value, string = formula.value, unwrap(string)
            writer = formula.only_writer(string) if type(string) is Reference else None
            if writer and writer.value.tree:
                value, string = writer.value, writer.value.tree
            if fix := _unquoted_number(value, string):
                message = (
                    f"{value.text(string)} is a string, and comparing it with a number would be an error"
                )
                return _mismatch(message, value.part(string), "remove the quotes", fix)._replace(
                    severity="note"
                )
    return None


def _unquoted_number(value: MaskedExpression, node: Node) -> Fix | None:
    return _unquoted(value, node) if NUMBER_OR_BOOLEAN.fullmatch(value.text(node)[1:-1]) else None


def _unquoted(value: MaskedExpression, node: Node) -> Fix | None:
    """A fix that makes a string literal the expression that it holds, if it holds one."""
    if type(node) is not Literal or not isinstance(node.value, str) or not parse_whole(node.value):
        return None
    return replaced(value.part(node), value.text(node)[1:-1].replace('\\"', '"'))


def bad_calls(site: Site) -> Iterator[Finding]:
    """Report a call of an unknown function, or with arguments of the wrong number, type or order."""
    for formula in site.formulas:
        for node in formula.value.nodes:
            if type(node) is not Call or "____" in node.name:
                continue
            function, signature = find_function(node.name), SIGNATURES.get(node.name.lower())
            if function is None or signature is None:
                yield _unknown_function(formula, node)
            elif finding := (
                _wrong_count(formula, node, function, signature)
                or _swapped_arguments(formula, node, signature)
                or _wrong_argument(formula, node, signature)
            ):
                # These fixes move text, which must not be a macro's.
                yield finding._replace(fix=None) if formula.has_inlined_macros else finding


def _name_of(formula: Formula, call: Call) -> SourceText:
    return formula.value.source.slice(call.start, call.start + len(call.name))


def _bad_call(message: str, source: SourceText, help: str, fix: Fix | None = None) -> Finding:
    return warning("bad-call", message, source.span(), help, fix=fix)


def _unknown_function(formula: Formula, call: Call) -> Finding:
    meant = closest(call.name, FUNCTION_NAMES)
    message = f"there is no function {call.name}, so this is always an error"
    help = f"did you mean {meant}?" if meant else ""
    return warning("unknown-function", message, _name_of(formula, call).span(), help)


def _usage(function: Function, signature: FunctionSignature) -> str:
    count = len(signature.parameters) if function.most is None else function.most
    names = [signature.parameter(position).name for position in range(count)]
    optional = "".join(f"[, {name}]" for name in names[function.least :])
    return f"{signature.name}({', '.join(names[: function.least])}{optional})"


def _wrong_count(
    formula: Formula, call: Call, function: Function, signature: FunctionSignature
) -> Finding | None:
    arguments, value = call.arguments, formula.value
    # A macro may stand for several arguments.
    if function.accepts(len(arguments)) or any(map(value.macro_at, arguments[: function.least - 1 or None])):
        return None
    message = f"{call.name} cannot take {counted(len(arguments), 'argument')}, so this is always an error"
    if arguments and function.most and signature.parameter(function.most - 1).type == Type.LIST:
        items = value.source.slice(arguments[min(function.most, len(arguments)) - 1].start, arguments[-1].end)
        if len(arguments) > function.most:
            help = "it takes a list: put the values in braces"
            return _bad_call(message, _name_of(formula, call), help, wrapped(items, "{", "}"))
    return _bad_call(message, _name_of(formula, call), f"write `{_usage(function, signature)}`")


def _swapped_arguments(formula: Formula, call: Call, signature: FunctionSignature) -> Finding | None:
    """A constant in the place of what varies from job to job, and the other way round."""
    if len(call.arguments) < 2:
        return None
    first, second = call.arguments[:2]
    one, other = formula.constant(first), formula.constant(second)
    roles = [signature.parameter(position).name for position in (0, 1)]
    is_attribute = isinstance(other, str) and any(
        each in JOB_ATTRIBUTES for each in own_attributes(operands(first, ELVIS)[0])
    )
    if roles[0] in ("pattern", "map") and is_attribute:
        problem = f"takes its {roles[0]} first"
    elif roles[0] == "item" and other is None and "," in str(one) and len(call.arguments) == 2:
        problem = "takes the item first and the list second"
    elif roles[1] == "list" and type(unwrap(first)) is ListNode and formula.type(second) != Type.LIST:
        problem = "takes the value first and the list second"
    elif signature.name == "join" and one is None and len(call.arguments) > 2 and str(other) in [*".,_-:/ "]:
        problem = "takes its separator first"
    elif (
        signature.name == "join" and one is None and str(formula.constant(call.arguments[-1])) in [*".,_-:/ "]
    ):
        return _bad_call(
            "join takes its separator first", formula.value.part(call.arguments[-1]), "move it there"
        )
    else:
        return None
    parts = [formula.value.part(each) for each in (first, second)]
    fix = together(replaced(parts[0], parts[1].text), replaced(parts[1], parts[0].text))
    return _bad_call(f"{call.name} {problem}", parts[0], "swap the first two arguments", fix)


def _wrong_argument(formula: Formula, call: Call, signature: FunctionSignature) -> Finding | None:
    name = call.name.lower()
    for position, argument in enumerate(call.arguments):
        parameter, found = signature.parameter(position), formula.type(argument)
        if name in ("strcat", "join") and found == Type.REAL:
            source, message = (
                formula.value.part(argument),
                "a real number is written out as 1.500000000000000E+00 is",
            )
            return _bad_call(message, source, "put it in `int()`", wrapped(source, "int(", ")"))
        text = formula.constant(argument)
        is_subject = parameter.name in ("key", "user", "text", "item") or name in (
            "tolower",
            "toupper",
            "int",
        )
        if (
            is_subject
            and isinstance(text, str)
            and _is_quoted_code(text)
            and (fix := _unquoted(formula.value, argument))
        ):
            message = f'{call.name} is given the text "{text}", not its value'
            return _bad_call(message, formula.value.part(argument), "remove the quotes", fix)
        text = text if parameter.name == "items" else None
        if (
            isinstance(text, str)
            and len(call.arguments) == 2
            and re.fullmatch(r"[\w.-]+([;|][\w.-]+)+", text)
        ):
            message = "items are separated by commas or spaces, so this is one item"
            return _bad_call(message, formula.value.part(argument), "write commas")
        if (
            parameter.name == "condition"
            or not _cannot_be(found, parameter.type)
            or _tests_types(formula, argument)
        ):
            continue
        source = formula.value.part(argument)
        message = (
            f"{call.name} needs {parameter.type.describe()} here, and `{source.text}` is {found.describe()}"
        )
        if other := (_FOR_LISTS if found == Type.LIST else _FOR_STRINGS if found == Type.STRING else {}).get(
            name
        ):
            help = f"for {'a list in braces' if found == Type.LIST else 'items in a string'}, use {other}"
            return _bad_call(message, source, help, replaced(_name_of(formula, call), other))
        return _bad_call(message, source, f"this argument is its {parameter.name}")
    return None
