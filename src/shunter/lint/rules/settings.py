"""Rules for configuration settings outside routes: their values, JOB_ROUTER_SCHEDD2_* and name lists."""

import os
import re
from collections.abc import Iterator

from shunter.analysis.attributes import BOOLEAN, Domain
from shunter.classad.ad import Ad
from shunter.classad.analysis.types import Type
from shunter.classad.universes import VANILLA
from shunter.config.macros import find_macros
from shunter.config.numbers import to_real
from shunter.config.syntax import Line
from shunter.config.table import Definition
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Fix, Severity, Span, warning
from shunter.lint.edits import replaced, wrapped
from shunter.lint.rules.expressions.quantities import implausibility
from shunter.lint.rules.lists import is_switched_off, list_lacking
from shunter.lint.rules.values import bad_value
from shunter.lint.schedd import NAMED_FAMILIES
from shunter.lint.site import Site
from shunter.lint.spelling import Speller
from shunter.lint.value_hints import ValueHint, find_hint, find_macro_hint, find_trailer
from shunter.release import VARIABLE, Change, installed_release
from shunter.routing.hooks.settings import HOOK_KEYWORD, HOOK_KINDS, NO_HOOKS
from shunter.routing.table import listed_at
from shunter.submit.schedd import TRANSFORM_PREFIX
from shunter.text import closest

_LIMIT = Domain(Type.INTEGER, "jobs", 1, 10_000_000)
_INTERVAL = Domain(Type.INTEGER, "", 1, 1800)
_DOMAINS = {
    **dict.fromkeys(("CONDORCE_MAX_JOBS", "JOB_ROUTER_DEFAULT_MAX_JOBS_PER_ROUTE"), _LIMIT),
    **dict.fromkeys(("MAX_JOBS_SUBMITTED", "MAX_JOBS_PER_OWNER", "MAX_JOBS_PER_SUBMISSION"), _LIMIT),
    **dict.fromkeys(
        ("MAX_JOBS_RUNNING", "GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE"), _LIMIT._replace(low=0)
    ),
    **dict.fromkeys(
        ("JOB_ROUTER_MAX_JOBS", "JOB_ROUTER_DEFAULT_MAX_IDLE_JOBS_PER_ROUTE"), _LIMIT._replace(low=-1)
    ),
    "JOB_ROUTER_POLLING_PERIOD": _INTERVAL,
    "PERIODIC_EXPR_INTERVAL": _INTERVAL._replace(high=86400),
    "COMPLETED_JOB_EXPIRATION": Domain(Type.NUMBER, "days", 0, 3650),
    **dict.fromkeys(("JOB_ROUTER_RELEASE_ON_HOLD", "DISABLE_PILOT_ADS", "ENABLE_JOB_RETRIES"), BOOLEAN),
}
# The settings that are HTCondor's or the CE's by their look, and hold no text of a route.
_READ_BY_HTCONDOR = re.compile(
    r"(?i)JOB_ROUTER_(?!ROUTE_|TRANSFORM_|ENTRIES|DEFAULTS|\w*NAMES$)|CONDORCE_|HTCONDORCE_|APEL_|AUTH_SSL_|SCITOKENS_"
    r"|CLASSAD_USER_MAPFILE_|\w+_CLASSAD_USER_MAP_NAMES|SUBMIT_REQUIREMENT_|SYSTEM_PERIODIC_|MAX_JOBS_|UID_DOMAIN"
)
_SECOND = "JOB_ROUTER_SCHEDD2_"
_CE_PORT, _POOL_PORT = "9619", "9618"
# Only the configuration of a whole host has these. A fragment may rely on files that were not given.
_HOST_SETTING = re.compile(r"(?i)AUTH_SSL_|SCITOKENS_|HTCONDORCE_|APEL_|COLLECTOR_PORT")
_DETAILS = ("_REASON", "_SUBCODE", "_IS_WARNING")
_BACKUP = re.compile(r"\.(bak|backup|orig|old|disabled|off|save|rpmorig|dpkg-new|dpkg-bak|\d{6,})$")


def setting_values(site: Site) -> Iterator[Finding]:
    """Report a setting whose value has the wrong type, is implausible, or has a comment or a broken
    macro in it.
    """
    for definition in site.definitions:
        name, value = definition.name.rpartition(".")[2], definition.written
        domain = _DOMAINS.get(name.upper()) or (BOOLEAN if name.upper().endswith("_IS_WARNING") else None)
        if definition.is_block or definition.template or not (domain or _READ_BY_HTCONDOR.match(name)):
            continue
        line = SourceText.placed("", definition.span)
        if hint := find_macro_hint(value) or find_trailer(value, line):
            yield bad_value(hint, name)
        elif domain and (text := site.setting(name)):
            yield from filter(None, [_judged(site, name, domain, value, text)])


def _judged(site: Site, name: str, domain: Domain, source: SourceText, text: str) -> Finding | None:
    number = to_real(text, site.config)
    if domain is BOOLEAN:
        # A stock expression compares these with `=?= true`.
        is_compared = name.upper() in ("DISABLE_PILOT_ADS", "ENABLE_JOB_RETRIES")
        if text.lower() in ("true", "false") or (number is not None and not (is_compared and number)):
            return None
        meant = "true" if text.strip('"').lower() in ("true", "yes", "on", "1", "y", "t") else "false"
        hint = ValueHint(
            source, f"`{text}` is not true or false", f"write `{meant}`", replaced(source, meant)
        )
        return bad_value(hint, name)
    if number is None:
        hint = ValueHint(source, f"`{text}` is no number", "write a plain number", None)
        return bad_value(find_hint(name, source, None) or hint, name)
    if (
        number == 0
        and domain.unit == "jobs"
        and not name.upper().startswith(("MAX_JOBS_RUNNING", "GRIDMANAGER"))
    ):
        message, help = f"{name} is 0, which admits no job and does not lift the limit", "give a large number"
        return warning("implausible-value", message, source.span(), help)
    problem = implausibility(name, domain, round(number) if abs(number) < 1e15 else number, is_given=True)
    return problem and warning("implausible-value", problem[0], source.span(), problem[1])


def misspelt_macros(site: Site) -> Iterator[Finding]:
    """Report an undefined `$(NAME)` in a setting's value, if NAME is one typing error from a defined name."""
    config = site.config
    speller = Speller(each.name for each in config.definitions())
    # A value that a transform pastes may use that transform's variables.
    for definition in (each for each in site.definitions if not each.is_block and not each.template):
        for macro in find_macros(definition.written.text):
            name = macro.body
            if macro.function or config.lookup(name) is not None or site.flow.writers(name.lower()):
                continue
            is_self = name.lower() == definition.name.lower()
            if not is_self and (meant := speller.meant(name) or closest(name, ("FULL_HOSTNAME",), 0.9)):
                span = definition.written.span(macro.start, macro.end)
                yield warning("near-miss-name", f"nothing sets {name}", span, f"did you mean {meant}?")


def second_schedd(site: Site) -> Iterator[Finding]:
    """Report wrong or missing JOB_ROUTER_SCHEDD2_NAME, _POOL and _SPOOL settings.

    These name the schedd that receives routed jobs. A mistake sends jobs to the wrong schedd, or keeps the
    router from following them there.
    """
    config = site.config
    found = (config.definition(_SECOND + each) for each in ("NAME", "POOL", "SPOOL"))
    name, pool, spool = (each if each and each.value.size else None for each in found)
    is_ce = _CE_PORT in (site.setting("COLLECTOR_PORT"), site.setting("PORT"))
    for each in filter(None, (name, pool, spool)):
        if each.value.text[0] == each.value.text[-1] == '"':
            fix = replaced(each.value, each.value.text[1:-1])
            yield _destination(f"the quotes are part of {each.name}", each.written.span(), "remove them", fix)
    hosts = config.names(_SECOND + "POOL") if is_ce else []
    if pool and any(":" not in host for host in hosts):
        message = f"{pool.name} has no port, so the router uses the CE's {_CE_PORT}, not the pool's"
        fix = wrapped(pool.written, "", f":{_POOL_PORT}") if len(hosts) == 1 else None
        yield _destination(message, pool.written.span(), f"add `:{_POOL_PORT}`", fix)
    elif pool and any(host.endswith(f":{_CE_PORT}") for host in hosts):
        message = f"port {_CE_PORT} is that of a CE's collector, so routed jobs do not get to the pool"
        yield _destination(message, pool.written.span(), f"a pool's collector listens on {_POOL_PORT}")
    if name and re.search(r":\d+$", site.setting(name.name)):
        yield _destination("a schedd's name has no port", name.written.span(), f"put it in {_SECOND}POOL")
    if spool and site.setting(spool.name).rstrip("/") in (site.setting("SPOOL"), "/var/lib/condor-ce/spool"):
        message = f"{spool.name} is the CE's own spool, where the router never finds its routed jobs"
        yield _destination(message, spool.written.span(), "give what `condor_config_val SPOOL` prints")
    if is_ce and (finding := _incomplete_second_schedd(site, name, pool, spool)):
        is_whole = (name and pool) or any(_HOST_SETTING.match(each.name) for each in site.definitions)
        yield finding._replace(severity="warning" if is_whole else "note")


def _incomplete_second_schedd(
    site: Site, name: Definition | None, pool: Definition | None, spool: Definition | None
) -> Finding | None:
    given = name or pool
    routes = [each for each in site.routes if each.universe == VANILLA and not each.edit_in_place]
    if given and not spool and not site.config.is_defined(_SECOND + "JOB_QUEUE_LOG"):
        message = f"{_SECOND}SPOOL is not set, so the router cannot follow its jobs in that schedd"
        return _destination(message, given.span, "set it to what `condor_config_val SPOOL` prints")
    if spool and not given:
        message = f"{_SECOND}NAME and _POOL are not set, so jobs stay in the CE's own queue"
        return _destination(message, spool.span, "set both")
    if routes and not given:
        message = f"route {routes[0].name} leads to a pool, but no file sets {_SECOND}NAME, _POOL and _SPOOL"
        help = "set them or, if the CE's 02-ce-condor.conf does, name that file too"
        return _destination(message, routes[0].span, help)._replace(
            notes=("its jobs stay in the CE's queue",)
        )
    return None


def _destination(message: str, span: Span, help: str, fix: Fix | None = None) -> Finding:
    return warning("wrong-destination", message, span, help, fix=fix)


def named_settings(site: Site) -> Iterator[Finding]:
    """Report a name in a list such as JOB_TRANSFORM_NAMES that is not defined, or a definition not listed.

    This covers job transforms, submit requirements, named periodic policies and the router's IDTOKENs.
    """
    config = site.config
    pasted = {macro.body.lower() for each in config.definitions() for macro in find_macros(each.value.text)}
    for prefix in NAMED_FAMILIES:
        setting, listed = prefix + "NAMES", config.names(prefix + "NAMES")
        unlisted = {
            name: each
            for each in site.definitions
            if (name := _member_name(each, prefix)) and each.name.lower() not in pasted
            if name.lower() not in map(str.lower, listed)
            if not (prefix == TRANSFORM_PREFIX and site.is_listed_for_router(name))
        }
        for name in listed:
            span = listed_at(config, setting, name)
            if not config.is_defined(prefix + name) and name.upper() != "NAMES" and span and site.wrote(span):
                message = f"{name} is listed, but {prefix}{name} is not defined"
                severity: Severity = "error" if prefix == TRANSFORM_PREFIX else "warning"
                finding = Finding(
                    "listed-undefined", severity, message, span, help="define it, or take it off the list"
                )
                others = [each for each in site.definitions if each.name.lower().endswith(f"_{name}".lower())]
                if meant := closest(name, unlisted, 0.7):
                    others = [unlisted.pop(meant)]
                    fix = replaced(SourceText.placed(name, span), meant)
                    finding = finding._replace(help=f"did you mean {meant}?", fix=fix)
                yield finding._replace(related=tuple((each.span, "is this meant?") for each in others[:1]))
        for name, definition in unlisted.items():
            related = tuple(filter(None, [list_lacking(site, setting, name)]))
            message = f"{definition.name} is defined but never used"
            yield Finding(
                "not-listed",
                "note" if is_switched_off(site, setting, name) else "warning",
                message,
                definition.span,
                help=f"add {name} to {setting}",
                related=related,
            )
        yield from _stray_details(site, prefix)


def _member_name(definition: Definition, prefix: str) -> str:
    """The name by which the prefix's list would name this setting, or nothing if it is no member."""
    name = definition.name[len(prefix) :]
    is_member = (
        definition.name.upper().startswith(prefix) and definition.value.size and not definition.template
    )
    is_detail = f"_{name}".upper().endswith((*_DETAILS, "_NAMES", "_NAME"))
    return name if is_member and not is_detail else ""


def _stray_details(site: Site, prefix: str) -> Iterator[Finding]:
    """A reason or a subcode for a rule that does not exist."""
    names = site.config.names(prefix + "NAMES")
    for definition in site.definitions if prefix != TRANSFORM_PREFIX else ():
        found = re.fullmatch(rf"(?i){prefix}(\w+?)({'|'.join(_DETAILS)})", definition.name)
        if found and not site.config.is_defined(prefix + found[1]) and found[1] not in names:
            meant = closest(found[1], names, 0.6)
            message = f"nothing reads {definition.name}, because there is no {prefix}{found[1]}"
            help = f"did you mean {prefix}{meant}{found[2]}?" if meant else ""
            yield warning("misspelt-setting", message, definition.span, help)


def router_switches(site: Site) -> Iterator[Finding]:
    """Report a DAEMON_LIST without JOB_ROUTER, and round robin where only some routes have a condition.

    A setting with the wrong daemon's prefix, such as `SCHEDD.JOB_ROUTER_MAX_JOBS`, is reported too.
    """
    config = site.config
    daemons = config.definition("DAEMON_LIST")
    is_replaced = daemons and site.wrote(daemons.span) and daemons.value is daemons.written
    if daemons and is_replaced and site.routes and "job_router" not in site.setting("DAEMON_LIST").lower():
        message, help = "this list lacks JOB_ROUTER, so no router runs", "start it with `$(DAEMON_LIST)`"
        yield warning("stock-list-replaced", message, daemons.span, help)
    general = next((each for each in site.routes if not each.requirements), None)
    special = next((each for each in site.routes if each.requirements), None)
    if site.router.table.round_robin and general and special:
        message = f"with round robin, route {general.name} takes its turn at the jobs of route {special.name}"
        span = config.value_span("JOB_ROUTER_ROUND_ROBIN_SELECTION")
        related = ((general.span, "this route has no condition"),)
        help = "give each route a condition, or switch round robin off"
        yield warning("implausible-value", message, span, help, related=related)
    for each in config.definitions():
        subsystem, _, name = each.name.upper().rpartition(".")
        reader = (
            "JOB_ROUTER"
            if name.startswith("JOB_ROUTER_")
            else "SCHEDD"
            if name.startswith(NAMED_FAMILIES[:2])
            else ""
        )
        if reader and subsystem in {"SCHEDD", "JOB_ROUTER", "MASTER", "COLLECTOR", "ROUTER", "JOBROUTER"} - {
            reader
        }:
            message = f"nothing reads {each.name}, since only {reader} uses {name}"
            yield warning("misspelt-setting", message, each.span, "remove the prefix")


def backup_files(site: Site) -> Iterator[Finding]:
    """Report a backup file, such as `x.bak` or `x.disabled`, that HTCondor reads from a `config.d` folder."""
    for file in dict.fromkeys(site.config.files):
        if _BACKUP.search(file) and os.path.dirname(os.path.abspath(file)).endswith(".d"):
            message = f"HTCondor reads {os.path.basename(file)} like any other file in the folder"
            yield warning("defined-twice", message, Span(file, 1), "move it out of the folder")


def misspelt_switches(site: Site) -> Iterator[Finding]:
    """Report an `if` that tests a macro which seems misspelt, or which is set only further down."""
    tests = [line for line in site.lines if line.kind in ("if", "elif")]
    if not tests:
        return
    texts = [line.value.text for line in site.lines if line.kind != "other"]
    read = set(re.findall(r"\w+", " ".join(texts).lower()))
    spare = {
        _sorted_words(each.name): each
        for each in site.definitions
        if each.name.lower() not in read and not each.is_block
    }
    for line in tests:
        found = re.fullmatch(r"(?i)!?\s*(?:defined\s+(\w+)|\$\((\w+)\))", line.value.text)
        name = found[found.lastindex or 0] if found else ""
        if (
            found
            and site.config.lookup(name) is None
            and (meant := closest(_sorted_words(name), spare, 0.85))
        ):
            span = line.value.span(*found.span(found.lastindex or 0))
            related = ((spare[meant].span, "nothing reads this"),)
            help = f"did you mean {spare[meant].name}?"
            yield warning("near-miss-name", f"nothing sets {name}", span, help, related=related)
        elif (
            found
            and found[1]
            and (switch := site.config.definition(name))
            and switch.value.text.lower() in ("false", "no")
        ):
            message = f"{name} is {switch.value.text}, but it is defined, and that is all this asks"
            yield warning("bad-condition", message, line.value.span(), f"write `if $({name})`")
        elif found and (later := site.config.definition(name)) and _is_after_branch(site, line, later):
            related = ((later.span, "it is first set here"),)
            message, help = f"{name} is tested before it is set", "an `if` is decided as the file is read"
            yield warning("used-before-set", message, line.value.span(), help, related=related)


def _sorted_words(name: str) -> str:
    return "_".join(sorted(name.upper().split("_")))


def _is_after_branch(site: Site, test: Line, definition: Definition) -> bool:
    start = test.text.span()
    ends = (each.text.span() for each in site.lines if each.kind == "endif")
    first = [*definition.history()][-1].span
    is_guard = test.value.text.lstrip().startswith("!")
    return not is_guard and any(
        each.file == start.file == first.file and start.line < each.line < first.line for each in ends
    )


def appends_by_release(site: Site) -> Iterator[Finding]:
    """Report `+=` in a setting when the site's HTCondor release is unknown: older releases read it as `=`."""
    if (
        not site.config.release.has(Change.APPEND_OPERATORS)
        or os.environ.get(VARIABLE)
        or installed_release()
    ):
        return
    for line in site.lines:
        name = line.name.text
        definition = site.config.definition(name)
        if definition and definition.previous and re.match(r"\S+\s+\+\S{0,2}=", line.text.text):
            message = f"before HTCondor {Change.APPEND_OPERATORS.since}, this replaces {name}"
            help = f"write `{name} = $({name}) ...`, or name your release with `--htcondor`"
            yield warning("odd-assignment", message, line.name.span(), help)


def keyword_without_hooks(site: Site) -> Iterator[Finding]:
    """Report a JOB_ROUTER_HOOK_KEYWORD for which no hook is defined, pointing to any likely misspelling."""
    keyword = site.setting(HOOK_KEYWORD)
    if not keyword or site.router.hooks.of(Ad()) != NO_HOOKS:
        return
    defined = {each.name.upper(): each for each in site.definitions if each.value.size}
    defined.pop(HOOK_KEYWORD, None)
    names = [f"{keyword.upper()}_HOOK_{kind}" for kind in HOOK_KINDS]
    near = next(filter(None, (closest(name, defined, 0.75) for name in names)), None)
    yield warning(
        "misspelt-setting",
        f"no hook is defined for the keyword {keyword}, so none runs",
        site.config.value_span(HOOK_KEYWORD),
        f"define {closest(near or '', names, 0.75) or names[0]}, or correct the keyword",
        related=((defined[near].span, "this is not one of that keyword's hooks"),) if near else (),
    )


def hooks_not_run(site: Site) -> Iterator[Finding]:
    """Note a translate hook, which may change any job in a way that `check` cannot see."""
    for hook in site.router.hooks.translators:
        message = f"{hook.name} may change a job before it is routed, and `check` does not run it"
        yield Finding(
            "command-not-allowed", "note", message, hook.span, help="`shunter explain --allow-commands` does"
        )
