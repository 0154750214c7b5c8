"""Functions that look a user up: in a map, or in the host's accounts."""

import re
from functools import partial

from shunter.classad.eval.regex import compile_pattern
from shunter.classad.eval.usermap import MapRule
from shunter.classad.strings import lower, split_items
from shunter.classad.values import ERROR, UNDEFINED, Value
from shunter.diagnostics import Span
from shunter.smt import strings
from shunter.smt.functions.call import Application, on_values
from shunter.smt.opaque import VALUE_SORTS, opaque
from shunter.smt.patterns import search_language
from shunter.smt.terms import FALSE, TRUE, Sort, Term, any_of, string
from shunter.smt.values import ERROR_CASE, Symbolic, Union, choose, combine, known
from shunter.transform.moves import fill_groups


@on_values("userHome")
def _user_home(call: Application, *arguments: Symbolic) -> Symbolic:
    """This host's accounts need not be the CE's, so they give no lemmas."""
    construct = f"`userHome()`{'' if call.state.context.user_home else ', switched off'}"
    return call.opaque(construct, arguments, [Sort.STRING, Sort.UNDEFINED, Sort.ERROR], None)


@on_values("userMap")
def _user_map(call: Application, name: Symbolic, key: Symbolic, *options: Symbolic) -> Symbolic:
    context = call.state.context
    default = options[1] if options[1:] else known(UNDEFINED)

    def uninterpreted(name: Term, key: Term) -> Symbolic:
        maps = frozenset((each, table.rules()) for each, table in context.maps.items())
        arguments = [Union.of(name), Union.of(key), *options]
        construct = "`userMap()` with a line that is not regular, or whose result quotes the key"
        return opaque(("userMap", maps), arguments, VALUE_SORTS, call.run, construct, call.span)

    def look_up(name: Term, key: Term) -> Symbolic:
        if not name.sort is key.sort is Sort.STRING:
            return known(ERROR) if ERROR_CASE in (name, key) else default
        if not name.is_constant:
            return uninterpreted(name, key)
        map_name, dot, method = name.data.partition(".")
        table = context.maps.get(lower(map_name))
        rules = [
            rule
            for rule in (table.rules() if table else ())
            if rule.method == (method.lower() if dot else "*")
        ]
        results: list[tuple[Symbolic, Term]] = []
        reached = TRUE
        for result, fitting in _grouped(rules):
            tests = [_fits(rule, key) for rule in fitting]
            if not all(tests):
                return Union.merge([*results, (uninterpreted(name, key), reached)])
            fits = any_of(filter(None, tests))
            if "\\" not in result:
                value = _chosen(result, options[:1], default)
            elif options or fitting[0].options is None:
                value = uninterpreted(name, key)
            else:
                value = Union.of(_filled(fitting[0], key, call.span))
            results.append((value, reached & fits))
            reached &= ~fits
        return Union.merge([*results, (default, reached)])

    return combine(look_up, name, key)


def _grouped(rules: list[MapRule]) -> list[tuple[str, list[MapRule]]]:
    """The rules in runs with one result. Literal keys exclude each other, so they can be sorted into few."""
    groups: list[tuple[str, list[MapRule]]] = []
    literal: dict[str, list[MapRule]] = {}
    for rule in rules:
        if rule.options is not None or rule.is_prefix:
            groups.append((rule.result, [rule]))
            literal = {}
        elif rule.result in literal:
            literal[rule.result].append(rule)
        else:
            groups.append((rule.result, literal.setdefault(rule.result, [rule])))
    return groups


def _fits(rule: MapRule, key: Term) -> Term | None:
    """Whether a rule applies to a key; None if its pattern is not regular."""
    if rule.options is not None:
        language = search_language(rule.key, rule.options)
        return language and strings.is_in(key, language)
    if rule.is_prefix:
        return strings.is_in(key, strings.sequence(strings.word(rule.key), strings.ANYTHING))
    return strings.same_text(key, string(rule.key))


def _filled(rule: MapRule, key: Term, span: Span | None) -> Term:
    """A pattern's result with its groups put in. What a group holds is not modelled; the rest is."""
    parts: list[Term] = []
    for piece in re.findall(r"(?s)\\.?|[^\\]+", rule.result):
        if re.fullmatch(r"\\[0-9]", piece):
            identity, construct = (rule.key, rule.options or "", piece), f"`{piece}` in a map's result"
            group = opaque(
                identity, [Union.of(key)], [Sort.STRING], partial(_group, *identity), construct, span
            )
            parts += group.cases
        else:
            parts.append(string(piece))
    return strings.joined(parts)


def _group(pattern: str, options: str, reference: str, key: Value) -> Value:
    return fill_groups(reference, compile_pattern(pattern, options).search(str(key)) or ())


def _chosen(result: str, preferred: tuple[Symbolic, ...], default: Symbolic) -> Symbolic:
    """The whole result or, given a preference, that item of it, or else its first."""
    if not preferred:
        return known(result)
    items = split_items(result, ",")
    chosen = known(items[0]) if items else default
    for item in reversed(items):
        chosen = choose(preferred[0].where(partial(_is_item, item)), known(item), chosen)
    return chosen


def _is_item(item: str, case: Term) -> Term:
    return strings.same_text(case, string(item), caseless=True) if case.sort is Sort.STRING else FALSE
