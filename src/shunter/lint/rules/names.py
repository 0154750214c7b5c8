"""Rules for names that nothing reads, and names that nothing sets."""

import re
from collections.abc import Iterator

from shunter.analysis.def_use import ATTRIBUTE, PRE, SETTERS, Step, Use, attribute
from shunter.classad.ad import Ad
from shunter.classad.syntax.parser import parse_whole
from shunter.classad.syntax.plain import plain_string
from shunter.config.macros import Macro
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Fix, warning
from shunter.lint.edits import quoted, replaced
from shunter.lint.site import Site
from shunter.lint.spelling import Speller
from shunter.lint.vocabulary import COMMON, KNOWN, ROUTE_SETTINGS, STOCK_VARIABLES, is_string
from shunter.routing.route import SETTINGS
from shunter.submit.command_table import attribute_for
from shunter.text import closest
from shunter.transform.run import Run

_OLD_PREFIX = re.compile(r"(set|eval_?set|copy|delete)_(\w+)", re.IGNORECASE)

# What a variable that nothing reads was meant to be, by a word in its name.
_MEANINGS = {
    "env": "default_pilot_job_env",
    "mem": "default_maxMemory",
    "time|wall": "default_maxWallTime",
    "idle|queued|pending": "MaxIdleJobs",
    "job|running": "MaxJobs",
    "cpu|core|count": "default_xcount",
    "queue|partition": "default_queue",
}
# The attributes that a stock transform reads, where one that it replaces was given.
_INPUT_FOR = {"requestmemory": "maxMemory", "remote_nodenumber": "xcount"}


def _well_known_name_for(name: str, strict: bool = False) -> str | None:
    """A well-known attribute that this name abbreviates, or nearly spells."""
    plain = name.lower().replace("_", "")
    meant = closest(name, COMMON.values(), 0.9 if strict else 0.86)
    # A known name with something added is usually a site's own, and RequestTPUs another resource.
    if meant and plain[:4] == meant[:4].lower() and meant.lower().replace("_", "") not in plain:
        return None if re.fullmatch(r"request\w{3,5}", plain) and len(name) >= len(meant) else meant
    parts = (each for each in COMMON.values() if plain in each.lower() and not each.startswith("orig_"))
    return (
        next((each for each in parts if len(plain) >= 0.65 * len(each)), None)
        if len(plain) > 7 and not strict
        else None
    )


def _command_attribute(name: str) -> str | None:
    """The attribute for a submit command.

    One plain word, such as `priority`, may be a site's own attribute.
    """
    key = name.lower()
    found = attribute_for(name) if ("_" in key or key == "executable") and key not in KNOWN else None
    return found if found and found.lower() != key else None


def _without_submit_prefix(name: str) -> str | None:
    found = re.fullmatch(r"(?i)(?:\+|MY\.)(\w+)", name)
    return found[1] if found else None


def unread_attributes(site: Site) -> Iterator[Finding]:
    """Report an attribute that is set but never read, if it looks like a mistake for another name.

    It may be a misspelling, a submit command, or a name that is read only as a variable.
    """
    speller = Speller(COMMON.values())
    for step in site.steps:
        name = step.name.text
        if not step.key.startswith(ATTRIBUTE) or site.flow.is_read(step.key, step.route):
            continue
        if meant := _command_attribute(name) or _without_submit_prefix(name):
            effective = _effective_name(site, step, meant)
            yield _submit_keyword(step, meant, f"set {effective}", replaced(step.name, effective))
        elif finding := _default_as_attribute(site, step):
            yield finding
        elif (
            name.lower() not in KNOWN
            and (meant := speller.meant(name) or _well_known_name_for(name, strict=True))
            and not site.is_mentioned_elsewhere(name)
        ):
            yield _near_miss(f"nothing reads the attribute {name}", step.name, meant)


def _submit_keyword(step: Step, meant: str, help: str, fix: Fix | None) -> Finding:
    message = f"{step.name.text} is a submit command; the attribute is {meant}"
    return warning(
        "submit-keyword", message, step.name.span(), help, label="nothing reads this name", fix=fix
    )


def _rewrite(rule: str, message: str, step: Step, label: str, line: str) -> Finding:
    """A warning at the name that a step writes, whose repair is to put `line` in the step's place."""
    fix = replaced(step.source, line)
    return warning(rule, message, step.name.span(), f"write `{line}`", label=label, fix=fix)


def _near_miss(message: str, name: SourceText, meant: str) -> Finding:
    return warning("near-miss-name", message, name.span(), f"did you mean {meant}?")


def _default_as_attribute(site: Site, step: Step) -> Finding | None:
    name = step.name.text
    variable = name.lower()
    readers = [each for each in site.flow.readers(variable, step.route) if each.order > step.order]
    is_default = variable in STOCK_VARIABLES
    is_unset = not site.flow.writers(variable, step.route) and not site.config.is_defined(variable)
    if step.keyword not in SETTERS:
        return None
    if variable in ROUTE_SETTINGS and variable != "gridresource" and step.route:
        reader = "the router"
    elif readers and (is_default or is_unset):
        reader = site.describe(readers[0])
    else:
        return None
    value, text = step.value.constant, step.value.source.text
    pastes = [(each.value, use.macro) for each in readers for use in each.uses if use.key == variable]
    is_quoted = any(macro and expression.is_quoted(macro) for expression, macro in pastes)
    if is_quoted and (word := plain_string(text)) is not None:
        line = f"{name} = {word}"
    elif value is not None or not readers or variable == "default_pilot_job_env":
        line = f"{name} = {text}"
    else:
        line = f"EVALMACRO {name} {text}"
    message = f"{reader} reads the variable {name}, not this attribute"
    return _rewrite("default-as-attribute", message, step, f"{step.keyword} makes an attribute", line)


def unread_variables(site: Site) -> Iterator[Finding]:
    """Report a variable that is assigned but never read, if it looks like a mistake for something else.

    It may be a misspelling, an attribute that needs SET, or submit-file or old route syntax.
    """
    # A name that the site reads and never sets is reported where it is read.
    speller = Speller(
        key
        for key in site.flow.read()
        if not key.startswith(ATTRIBUTE)
        and (
            site.flow.writers(key)
            or key in site.flow.settings
            or not any(map(site.is_own, site.flow.readers(key)))
        )
    )
    for step in site.steps:
        name = step.name.text
        if step.keyword not in ("=", "EVALMACRO") or step.key in ROUTE_SETTINGS or "$" in name:
            continue
        if site.flow.is_read(step.key, step.route):
            continue
        if step.key in STOCK_VARIABLES:
            if site.config.subsystem == "SCHEDD":
                message = f"only the router's transforms read {name}, and this is one of the schedd's"
                yield warning("dead-write", message, step.name.span(), "set it in a route")
            continue
        if step.key.startswith("+"):
            if not any(each.value.macros for each in site.flow.readers(attribute(step.key[1:]), step.route)):
                yield _submit_syntax(site, step)
        elif found := _OLD_PREFIX.fullmatch(name):
            yield _old_prefix(site, step, found[1].upper().replace("_", ""), found[2])
        elif (meant := _command_attribute(name)) and meant != "GridResource":
            line = _as_statement(site, step, meant)
            yield _submit_keyword(step, meant, f"write `{line}`", replaced(step.source, line))
        elif step.key in COMMON or _is_wanted_as_attribute(site, step):
            yield _default_as_variable(site, step)
        elif meant := closest(name, (*SETTINGS, *STOCK_VARIABLES.values()), 0.82) or speller.meant(name):
            yield _near_miss(f"nothing reads the variable {name}", step.name, meant)
        elif step.key.startswith(("default_", "max")) and site.routes and (step.route or step.phase == PRE):
            meant = next((each for words, each in _MEANINGS.items() if re.search(words, step.key)), None)
            if meant and not site.flow.readers(attribute(name), step.route):
                yield _near_miss(f"nothing reads the variable {name}", step.name, meant)


def _is_wanted_as_attribute(site: Site, step: Step) -> bool:
    """Whether a later transform reads an attribute of the variable's name."""
    key = attribute(step.key)
    readers = site.flow.readers(key, step.route)
    is_read_later = any(each.transform is not step.transform and each.order > step.order for each in readers)
    return is_read_later and not site.is_known(step.key)


def _as_statement(site: Site, step: Step, name: str, keyword: str = "SET") -> str:
    """The line that does what the step was meant to, with no further mistake in it."""
    text = step.value.source.text.rstrip("; \t")
    keyword = "EVALSET" if step.keyword == "EVALMACRO" else keyword
    name = _effective_name(site, step, _command_attribute(name) or name)
    if name.lower() in STOCK_VARIABLES or (name.lower() in ROUTE_SETTINGS and name.lower() != "gridresource"):
        if name.lower() == "default_queue":
            return (
                f"{name} = {word}" if (word := plain_string(text)) is not None else f"EVALMACRO {name} {text}"
            )
        return f"{name} = {text}"
    is_bare = is_string(name) and '"' not in text and "(" not in step.value.masked
    if is_bare and text.lower() not in KNOWN:
        text = quoted(text)
    elif name.lower() in (each.name.lower() for each in step.value.references):
        keyword = "EVALSET"
    return f"{keyword} {name} {text}"


def _effective_name(site: Site, step: Step, name: str) -> str:
    """The attribute to set so that `name` ends up with the value, in spite of the stock transforms."""
    is_replaced = any(not site.is_own(each) for each in site.flow.later_writers(attribute(name), step))
    return _INPUT_FOR.get(name.lower(), name) if is_replaced else name


def _submit_syntax(site: Site, step: Step) -> Finding:
    line = _as_statement(site, step, step.name.text[-(len(step.key) - 1) :])
    message = f"`{step.name.text} =` is submit-file syntax, and leaves the job as it is"
    return _rewrite("submit-keyword", message, step, "", line)


def _old_prefix(site: Site, step: Step, keyword: str, name: str) -> Finding:
    text = step.value.source.text.rstrip("; \t")
    argument = {"COPY": text.strip('"'), "DELETE": ""}.get(keyword, text)
    line = (
        _as_statement(site, step, name, keyword)
        if "SET" in keyword
        else f"{keyword} {name} {argument}".strip()
    )
    message = f"{step.name.text} is old route syntax, and has no effect here"
    return _rewrite("old-prefix", message, step, "this only sets a variable", line)


def _default_as_variable(site: Site, step: Step) -> Finding:
    name = step.name.text
    readers = [each for each in site.flow.readers(attribute(name), step.route) if each.order > step.order]
    line = _as_statement(site, step, name)
    reader = site.describe(readers[0]) if readers else "HTCondor"
    message = f"{reader} reads the attribute {name}, not this variable"
    return _rewrite("default-as-variable", message, step, "nothing reads this variable", line)


def attribute_as_setting(site: Site) -> Iterator[Finding]:
    """Report `default_CERequirements` defined as a configuration setting, where it has no effect.

    The stock transforms read it as a job attribute, unlike `default_queue` and the other defaults.
    """
    name = "default_CERequirements"
    if (definition := site.config.definition(name)) and not site.flow.is_read(name.lower()):
        message = f"the stock transforms read the attribute {name}, not this setting"
        help = f'write `SET {name} "..."` in a route or a pre-route transform'
        yield warning("default-as-variable", message, definition.span, help)


def unset_attributes(site: Site) -> Iterator[Finding]:
    """Report a read of an attribute that nothing sets, if its name is close to a known one."""
    own = (step.name.text for step in site.steps if step.key.startswith(ATTRIBUTE))
    speller = Speller([*COMMON.values(), *own])
    inlined = [step for step in site.expression_steps if not site.is_own(step)]
    for step, use in _plain_uses(site.steps + inlined):
        name = use.name.text
        if (
            not use.is_attribute
            or site.is_known(name)
            or (step.keyword in ("COPY", "RENAME") and "_" in name)
        ):
            continue
        if meant := _command_attribute(name):
            message = f"{name} is a submit command; the attribute is {meant}"
            label, fix = "no job has this name", replaced(use.name, meant)
            yield warning("submit-keyword", message, use.name.span(), f"read {meant}", label=label, fix=fix)
        elif (
            (meant := speller.meant(name) or _well_known_name_for(name))
            and (meant.lower() in COMMON or _is_set_for(site, step, use, meant))
            and not site.is_mentioned_elsewhere(name)
        ):
            yield _near_miss(f"nothing sets {name}", use.name, meant)


def unset_variables(site: Site) -> Iterator[Finding]:
    """Report a `$(variable)` that nothing defines."""
    speller = Speller(
        [step.name.text for step in site.flow.steps if step.keyword in ("=", "EVALMACRO")]
        + [*STOCK_VARIABLES.values(), *(each.name for each in site.definitions)]
    )
    # It has no job and no variables, so it knows just what every transform starts with.
    start = Run(Ad(), site.config, site.router.context)
    for step, use in _plain_uses(site.steps):
        name = use.name.text
        if use.is_attribute or "$" in name or site.flow.writers(use.key) or start.raw(name) is not None:
            continue
        if meant := speller.meant(name):
            yield _near_miss(f"nothing sets {name}", use.name, meant)
        elif _is_taken_for_variable(site, step, name):
            continue
        elif use.macro and not use.macro.is_dollar and not _allows_for_unset(site, step, use, use.macro):
            yield _unset_variable(site, step, name, use.macro)


def _plain_uses(steps: list[Step]) -> Iterator[tuple[Step, Use]]:
    """The steps' reads of names, without the arguments of macro functions, which need not be names."""
    return ((step, use) for step in steps for use in step.uses if not (use.macro and use.macro.function))


def _is_taken_for_variable(site: Site, step: Step, name: str) -> bool:
    """Whether an attribute of that name is set in its place, which is reported there."""
    writers = site.flow.writers(attribute(name), step.route)
    unread = (each for each in writers if site.is_own(each) and not site.flow.is_read(each.key, each.route))
    return any(_default_as_attribute(site, each) for each in unread)


def _allows_for_unset(site: Site, step: Step, use: Use, macro: Macro) -> bool:
    """Whether the variable has a default or an `if defined`, or has no fixed name, as in `$(A_$(B))`."""
    is_optional = macro.default is not None or use.key in STOCK_VARIABLES
    if is_optional or step.keyword == "REQUIREMENTS" or "____" in use.key:
        return True
    uses = (each for reader in site.flow.readers(use.key, step.route) for each in reader.uses)
    return any(each.key == use.key and each.macro is None for each in uses)


def _unset_variable(site: Site, step: Step, name: str, macro: Macro) -> Finding:
    """The finding. It is a note for a part of a value or a switch, which another file may be meant to set."""
    value = step.value
    rest = value.masked[: macro.start] + value.masked[macro.end :]
    is_emptied = rest.strip() in ("", '""') and step.keyword not in ("IF", "MESSAGE")
    is_needed = (
        name.lower() in COMMON
        or any(each.key for each in site.flow.writers(attribute(name)))
        or step.key.removeprefix(ATTRIBUTE)
        in (
            "gridresource",
            "accountinggroup",
        )
    )
    is_needed |= bool(re.search(r"=(?://)?$|://$", value.masked[: macro.start])) and step.keyword != "IF"
    is_broken = step.has_expression and value.tree and not parse_whole(rest, old=not value.evaluates)
    return Finding(
        "unset-variable",
        "warning" if is_emptied or is_broken or is_needed else "note",
        f"nothing sets {name}, so this is always empty",
        value.source.span(macro.start, macro.end),
        help=f"define it, or give a default as in `$({name}:VALUE)`; a job's attribute is `$(MY.{name})`",
    )


def _is_set_for(site: Site, step: Step, use: Use, name: str) -> bool:
    """Whether `name` is set in time for this use.

    If not, it is rather made from it: `EVALSET Site Sites[0]`.
    """
    writers = site.flow.writers(attribute(name), step.route)
    return any(
        (each.order < step.order or step.is_deferred(use)) and not each.reads(use.key) for each in writers
    )
