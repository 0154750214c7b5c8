"""Rules for calls of `userMap`, and for the maps that they name."""

import re
from collections.abc import Iterator

from shunter.classad.analysis.predicates import own_attributes
from shunter.classad.strings import split_items
from shunter.classad.syntax.nodes import Call
from shunter.config.syntax import logical_lines
from shunter.config.table import Definition
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Span, warning
from shunter.lint.edits import replaced
from shunter.lint.formulas import Formula
from shunter.lint.rules.expressions.strings import constant_arguments
from shunter.lint.site import Site
from shunter.text import closest, listing

_FILE, _DATA = "CLASSAD_USER_MAPFILE_", "CLASSAD_USER_MAPDATA_"
_IDENTITIES = ("Owner", "x509UserProxyVOName", "x509UserProxySubject", "AuthTokenSubject", "AuthTokenIssuer")
_LIST = "_CLASSAD_USER_MAP_NAMES"


def unknown_maps(site: Site) -> Iterator[Finding]:
    """Report a `userMap` call whose map is undefined, or not loaded by the daemon that evaluates the call.

    A map whose lines cannot give the intended result, such as one with a pattern outside slashes, is reported
    too.
    """
    config = site.config
    for formula in site.formulas:
        for call, node, text in constant_arguments(formula, "map"):
            name, source = text.partition(".")[0], formula.value.part(node)
            defined = config.definition(_FILE + name) or config.definition(_DATA + name)
            if formula.keyword in ("SET", "DEFAULT") and site.routes and formula.step:
                message = f"{formula.keyword} stores this call, and map {name} is loaded only in the router"
                fix = replaced(formula.step.keyword_text, "EVALSET") if formula.keyword == "SET" else None
                yield _finding(message, source.span(), "use EVALSET")._replace(fix=fix)
            elif name.lower() not in map(str.lower, config.names(config.subsystem + _LIST)):
                yield _not_loaded(site, name, source, defined)
            elif not defined:
                files = {
                    each.name: each
                    for each in site.definitions
                    if each.name.upper().startswith("CLASSAD_USER")
                }
                meant = closest(_FILE + name, files)
                finding = _finding(
                    f"map {name} is listed, but {_FILE}{name} is not defined", source.span(), "define it"
                )
                yield finding._replace(related=((files[meant].span, "is this meant?"),) if meant else ())
            elif problem := _unsuited(formula, call, *text.partition(".")[::2]):
                related = ((defined.span, "the map is defined here"),)
                yield _finding(problem[0], formula.value.part(call).span(), problem[1])._replace(
                    related=related
                )


def _finding(message: str, span: Span, help: str) -> Finding:
    return warning("unknown-map", message, span, help)


def _not_loaded(site: Site, name: str, source: SourceText, defined: Definition | None) -> Finding:
    setting = site.config.subsystem + _LIST
    listed = site.config.names(setting)
    meant = None if defined else closest(name, listed, 0.7)
    if meant or defined:
        help = f"did you mean {meant}?" if meant else f"add `{setting} = $({setting}) {name}`"
    else:
        help = f"the maps are {listing(listed)}" if listed else f"define {_FILE}{name}, and list it"
    related = [(defined.span, "the map is defined here")] if defined else []
    for each in site.definitions:
        if each.name.upper() == setting:
            related.append((each.span, "this lists the maps"))
        elif "USER_MAP_NAME" in each.name.upper() and name.lower() in each.value.text.lower():
            related.append((each.span, "this is another list"))
    return _finding(
        f"map {name} is not in {setting}, so userMap finds nothing", source.span(), help
    )._replace(
        related=tuple(related), fix=replaced(source, source.text.replace(name, meant, 1)) if meant else None
    )


def _unsuited(formula: Formula, call: Call, name: str, method: str) -> tuple[str, str] | None:
    """Why a loaded map cannot give what the call seems meant to, and the remedy."""
    user_map, strings = formula.site.context.maps.get(name.lower()), formula.site.samples.job_strings
    if user_map is None or len(call.arguments) < 2:
        return None
    rules = user_map.rules()
    if method:
        is_missing = rules and all(each.method != method.lower() for each in rules)
        return (
            (f"no line of map {name} starts with `{method}`", f'name the map alone: "{name}"')
            if is_missing
            else None
        )
    if rules and all(each.method != "*" for each in rules):
        return f"no line of map {name} starts with `*`, so userMap finds nothing", "write `* KEY VALUE`"
    for rule in rules:
        if (
            rule.options is None
            and re.search(r"^\^|\.\*|\[.+\]|\w\*$|\\d", rule.key)
            and not rule.key.startswith("/")
        ):
            return (
                f"in map {name}, the key `{rule.key}` is plain text, not a pattern",
                "put a pattern in slashes",
            )
    preferred = formula.constant(call.arguments[2]) if len(call.arguments) == 3 else None
    results = {item.lower() for rule in rules for item in split_items(rule.result, ",")}
    if rules and isinstance(preferred, str) and preferred and preferred.lower() not in results:
        return (
            f'"{preferred}" is taken for a preference among the results',
            "a default is the fourth argument",
        )
    key = "".join(own_attributes(call.arguments[1])[:1]).removeprefix("orig_")
    fitting = [each for each in _IDENTITIES if any(map(user_map.look_up, strings.get(each.lower(), ())))]
    if key in strings and fitting and not any(map(user_map.look_up, strings[key])):
        return (
            f"map {name} has no sample job's {formula.value.text(call.arguments[1])}",
            f"it does have their {fitting[0]}",
        )
    return None


def at_definition(site: Site, finding: Finding) -> Finding:
    """Return a finding about an inline user map, repositioned to its line in the configuration file.

    An inline map is the value of a CLASSAD_USER_MAPDATA_ setting. Any other finding is returned unchanged.
    """
    source = (
        finding.span and finding.span.file.upper().startswith(_DATA) and site.config.source(finding.span.file)
    )
    if not source or finding.span is None:
        return finding
    lines = list(logical_lines(source))
    line = lines[min(finding.span.line, len(lines)) - 1] if lines else source
    help = (
        f"for a file, set {_FILE}{finding.span.file[len(_DATA) :]}"
        if len(source.text.split()) == 1
        else finding.help
    )
    return finding._replace(span=line.span(), help=help)
