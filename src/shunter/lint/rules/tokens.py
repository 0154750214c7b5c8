"""Rules for the IDTOKENs that the router creates for pilots, and for the routes that send them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from shunter.analysis.inlining import inline_macros
from shunter.analysis.macro_ast import MaskedExpression
from shunter.classad.strings import split_items
from shunter.config.numbers import to_real
from shunter.config.syntax import logical_lines
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Span, warning
from shunter.lint.edits import quoted, wrapped
from shunter.lint.site import Site
from shunter.text import closest

_PREFIX = "JOB_ROUTER_CREATE_IDTOKEN_"
_REFRESH = "JOB_ROUTER_IDTOKEN_REFRESH"
_FIELDS = ("sub", "kid", "lifetime", "scope", "dir", "filename", "owner", "ntdomain")
_POWERFUL_LEVELS = ("ADMINISTRATOR", "CONFIG", "DAEMON", "NEGOTIATOR")
_LEVELS = (
    *_POWERFUL_LEVELS,
    "ALLOW",
    "READ",
    "WRITE",
    "ADVERTISE_STARTD",
    "ADVERTISE_SCHEDD",
    "ADVERTISE_MASTER",
)
_SHORTEST_LIFETIME = 600


class _Field(NamedTuple):
    name: SourceText
    value: MaskedExpression

    @property
    def span(self) -> Span:
        return self.name.span()


def _tokens(site: Site) -> dict[str, dict[str, _Field]]:
    """The fields of each listed token, both by lower-case name."""
    tokens: dict[str, dict[str, _Field]] = {}
    for name in site.config.names(_PREFIX + "NAMES"):
        fields = tokens[name.lower()] = {}
        for line in logical_lines(site.config.source(_PREFIX + name) or SourceText.of("", "")):
            if found := re.match(r"(\w+)\s*=\s*", line.text):
                text = inline_macros(line.slice(found.end()), lambda macro: site.config.source(macro.body))
                value = MaskedExpression(text.slice(0, len(text.text.removesuffix(";"))))
                fields[found[1].lower()] = _Field(line.slice(0, found.end(1)), value)
    return tokens


def bad_tokens(site: Site) -> Iterator[Finding]:
    """Report mistakes in the JOB_ROUTER_CREATE_IDTOKEN_* definitions.

    These are malformed fields, excessive scopes, short lifetimes, and an owner, subject or file name that
    seems copied from another token.
    """
    tokens = _tokens(site)
    files: dict[tuple[str, str], dict[str, _Field]] = {}
    for name, fields in tokens.items():
        for key, field in fields.items():
            if problem := _field_problem(key, field.value) or _copied(name, key, field, tokens):
                message = f"in token {name}, {problem[0]}"
                yield warning("bad-token", message, field.span, problem[1])
        if lifetime := fields.get("lifetime"):
            yield from _early_expiry(site, name, lifetime)
        if (folder := fields.get("dir")) and (file := fields.get("filename")):
            first = files.setdefault((folder.value.source.text, file.value.source.text), fields)
            if first is not fields:
                message, related = (
                    f"token {name} is written over another",
                    ((first["filename"].span, "the same file"),),
                )
                yield warning("bad-token", message, file.span, "give it a file of its own", related=related)


def _field_problem(key: str, value: MaskedExpression) -> tuple[str, str] | None:
    text = value.constant
    if key not in _FIELDS:
        meant = closest(key, _FIELDS, 0.6)
        return (
            f"nothing reads `{key}`",
            f"did you mean {meant}?" if meant else f"the fields are {', '.join(_FIELDS)}",
        )
    if key == "lifetime":
        is_bad = value.tree is None or isinstance(text, str)
        return ("the lifetime is no number", "give it in seconds") if is_bad else None
    if not any(value.strings()) and not value.macros:
        return f"`{key}` is no string", f"write `{quoted(value.source.text)}`"
    for level in split_items(text) if key == "scope" and isinstance(text, str) else ():
        level = level.removeprefix("condor:/").upper()
        if level not in _LEVELS:
            meant = closest(level, _LEVELS, 0.6)
            return f"there is no authorization level {level}", f"did you mean {meant}?" if meant else ""
        if level in _POWERFUL_LEVELS:
            return f"every pilot gets {level} access", "a pilot needs only READ and the ADVERTISE levels"
    return None


def _copied(
    name: str, key: str, field: _Field, tokens: dict[str, dict[str, _Field]]
) -> tuple[str, str] | None:
    """An owner or a subject that is named after another token, where this token's other fields have
    its own name.
    """
    words = re.findall(r"[a-z0-9]+", field.value.source.text.lower())
    is_named = any(name in each.value.source.text.lower() for each in tokens[name].values())
    for other, fields in tokens.items() if key in ("owner", "sub") and is_named and name not in words else ():
        if other in words and key in fields and fields[key].value.source.text == field.value.source.text:
            return f"`{key}` is that of token {other}", "was this line copied?"
    return None


def _early_expiry(site: Site, name: str, lifetime: _Field) -> Iterator[Finding]:
    seconds = to_real(lifetime.value.source.text, site.config) or 0
    refresh = to_real(site.setting(_REFRESH) or "0", site.config) or 0
    if 0 < seconds < _SHORTEST_LIFETIME:
        message = f"lifetime is in seconds, so token {name} expires after only {seconds:.0f}"
        yield warning("bad-token", message, lifetime.span)
    elif 0 < seconds < refresh and (span := site.config.value_span(_REFRESH)):
        message, help = f"token {name} expires before it is made anew", "refresh it well within its lifetime"
        yield warning("bad-token", message, span, help, related=((lifetime.span, "its lifetime"),))


def unsendable_tokens(site: Site) -> Iterator[Finding]:
    """Report a SendIDTokens value that is unquoted, or names an unlisted token or another user's token."""
    created = _tokens(site)
    for formula in site.formulas:
        for node in formula.value.outcomes() if formula.name.lower() == "sendidtokens" else ():
            source, text = formula.value.part(node), formula.constant(node)
            if source.text.lower() in created:
                message = f"SendIDTokens is an expression, so {source.text} is read as an attribute"
                fix = wrapped(source, '"', '"')
                yield warning("bare-word", message, source.span(), f'write `"{source.text}"`', fix=fix)
            route = formula.step and formula.step.route
            condition = route.requirements.source.text.lower() if route and route.requirements else ""
            users = [
                each for each in created if re.search(rf'owner\s*=\??=\s*"{re.escape(each)}"', condition)
            ]
            names = split_items(text.lower()) if isinstance(text, str) else []
            for name in (each for each in names if each not in created):
                message = f"token {name} is not in {_PREFIX}NAMES, so the route's jobs fail"
                yield warning("listed-undefined", message, source.span(), "list and define it")
            if len(users) == 1 and names and users[0] not in names and set(names) <= created.keys():
                message = f"this route is for {users[0]}, and does not send the token of that name"
                yield warning("copied-value", message, source.span(), "was this line copied?")
