"""Rules that compare the lists of route and transform names with what the configuration defines."""

import re
from collections.abc import Iterator

from shunter.config.macros import find_macros
from shunter.config.syntax import list_items
from shunter.config.table import Config, Definition
from shunter.config.text import SourceText
from shunter.diagnostics import Code, Finding, Severity, Span, warning
from shunter.diff.settings import SCHEDD_SETTINGS
from shunter.lint.edits import replaced, wrapped
from shunter.lint.rules.loading import fallback_routes
from shunter.lint.rules.old_syntax import routes_only_in_old_entries
from shunter.lint.rules.values import bad_value
from shunter.lint.schedd import NAMED_FAMILIES
from shunter.lint.site import Site
from shunter.lint.stock import attributes_written, built_in
from shunter.lint.value_hints import find_macro_hint, find_trailer
from shunter.lint.vocabulary import STOCK_VARIABLES
from shunter.routing.table import (
    OLD_SETTINGS,
    POST_NAMES,
    PRE_NAMES,
    ROUTE_NAMES,
    ROUTE_PREFIX,
    TRANSFORM_PREFIX,
    listed_at,
)
from shunter.text import closest, listing

_PREFIX = "JOB_ROUTER_"
_LISTS = {ROUTE_NAMES: ROUTE_PREFIX, PRE_NAMES: TRANSFORM_PREFIX, POST_NAMES: TRANSFORM_PREFIX}
_SUFFIXES = """
    NAME MAX_JOBS DEFAULT_MAX_JOBS_PER_ROUTE DEFAULT_MAX_IDLE_JOBS_PER_ROUTE SOURCE_JOB_CONSTRAINT
    POLLING_PERIOD ROUND_ROBIN_SELECTION RELEASE_ON_HOLD CLASSAD_USER_MAP_NAMES CREATE_IDTOKEN_NAMES
    SEND_ROUTE_IDTOKENS IDTOKEN_REFRESH HOOK_KEYWORD DEFAULTS DEFAULTS_GENERATED ENTRIES_REFRESH
    USE_DEPRECATED_ROUTER_ENTRIES LOCK LOG DEBUG ARGS ATTRS EXPRS ENVIRONMENT USERID ADDRESS_FILE
    SUPER_ADDRESS_FILE DAEMON_AD_FILE LOG_KEEP_OPEN MAX_FILE_DESCRIPTORS NOT_RESPONDING_TIMEOUT
"""
# What follows these is the site's choice.
_OPEN_PREFIXES = ("JOB_ROUTER_CREATE_IDTOKEN_", "JOB_ROUTER_HOOK_")
_ROUTER_SETTINGS = (
    *_LISTS,
    *OLD_SETTINGS,
    *(_PREFIX + name for name in _SUFFIXES.split()),
    *SCHEDD_SETTINGS,
)
_CE_SETTINGS = (
    "CONDORCE_MAX_JOBS",
    "CONDORCE_PILOT_JOB_ENV",
    "ROUTED_JOB_MAX_TIME",
    "DISABLE_PILOT_ADS",
    "USE_CE_HOME_DIR",
    "ENABLE_JOB_RETRIES",
    "COMPLETED_JOB_EXPIRATION",
    "SCHEDD_CLASSAD_USER_MAP_NAMES",
    *STOCK_VARIABLES.values(),
    *(prefix + "NAMES" for prefix in NAMED_FAMILIES),
    *(prefix.rstrip("_") for prefix in NAMED_FAMILIES if "PERIODIC" in prefix),
    *(f"SYSTEM_PERIODIC_{end}" for end in ("HOLD_REASON", "HOLD_SUBCODE", "REMOVE_REASON", "RELEASE_REASON")),
)
_KNOWN = {name.upper() for name in (*_ROUTER_SETTINGS, *_CE_SETTINGS)}
# Sites add to these, so a second assignment that drops the first is more likely a slip than an override.
_ACCUMULATING = re.compile(
    r"(?i)JOB_TRANSFORM_\w+|SYSTEM_PERIODIC_(HOLD|RELEASE|REMOVE)|CONDORCE_PILOT_JOB_ENV"
)
_ROUTE_TEXT = re.compile(r"(?im)^(?:gridresource\s*=|targetuniverse\s*=|universe\s+\w)")
_TRANSFORM_TEXT = re.compile(r"(?im)^(?:set|evalset|default|copy|rename|delete|requirements)\s+[^\s=]")


def disagreements(site: Site) -> Iterator[Finding]:
    """Report routes and transforms that are listed but not defined, defined but not listed, or misspelt."""
    return _ListChecker(site).findings()


def _bare(definition: Definition) -> str:
    return definition.name.rpartition(".")[2]


def _kind(definition: Definition) -> str:
    name = _bare(definition).upper()
    return (
        "route" if name.startswith(ROUTE_PREFIX) else "transform" if name.startswith(TRANSFORM_PREFIX) else ""
    )


def _short_name(definition: Definition) -> str:
    return _bare(definition).split("_", 3)[3]


def _has_name_statement(definition: Definition, name: str) -> bool:
    """Whether a NAME statement gives this name. The router ignores it, and goes by the setting's name."""
    return re.search(rf'(?im)^name[\s=]+"?{re.escape(name)}"?$', definition.value.text) is not None


class _ListChecker:
    def __init__(self, site: Site) -> None:
        self._site = site
        config = site.config
        self._pasted = {
            macro.body.lower()
            for definition in config.definitions()
            for macro in find_macros(definition.value.text)
        }
        self._undefined = {
            each.span: each for each in site.router.findings if each.rule == "listed-undefined"
        }
        self._listed = {(_LISTS[each] + name).upper() for each in _LISTS for name in config.names(each)}
        # By the setting that each would need, the names that are listed and undefined.
        self._missing = {
            (prefix + name).upper(): (name, finding)
            for setting, prefix in _LISTS.items()
            for name in config.names(setting)
            if not config.is_defined(prefix + name)
            and (finding := self._undefined.get(listed_at(config, setting, name)))
        }
        for name in routes_only_in_old_entries(site):
            self._missing.pop((ROUTE_PREFIX + name).upper(), None)
        self._already_explained: set[str] = set()

    def _garbled_lists(self) -> Iterator[Finding]:
        """Report a comment or a broken macro in a list, which turns into names that are not defined."""
        for setting in _LISTS:
            for definition in self._site.config.history(setting):
                line = SourceText.placed("", definition.span)
                hint = find_macro_hint(definition.written) or find_trailer(definition.written, line)
                names = [
                    key
                    for key, (_, finding) in self._missing.items()
                    if hint and finding.span and finding.span[:2] == hint.source.span()[:2]
                ]
                if hint and names:
                    self._already_explained.update(
                        self._missing.pop(key)[0].lower().rstrip(";") for key in names
                    )
                    yield bad_value(hint, setting, "error")

    def findings(self) -> Iterator[Finding]:
        yield from self._garbled_lists()
        unread = [each for each in self._site.definitions if self._is_unread(each)]
        misspelt = {each: finding for each in unread if (finding := self._misspelt(each))}
        yield from misspelt.values()
        unlisted = [each for each in unread if each not in misspelt and _kind(each) and each.value.size]
        for setting, (name, finding) in self._missing.items():
            yield self._explain_missing(setting, name, finding, unlisted)
        for definition in unlisted:
            kind, name = _kind(definition), _short_name(definition)
            if name.lower() not in self._already_explained:
                yield self._not_listed(definition, kind, name)

    def _is_unread(self, definition: Definition) -> bool:
        name = _bare(definition)
        is_used = name.upper() in _KNOWN or name.upper() in self._listed or name.lower() in self._pasted
        return not is_used and not self._site.flow.is_read(name.lower())

    def _misspelt(self, definition: Definition) -> Finding | None:
        name, text = _bare(definition), definition.value.text
        severity: Severity = "warning"
        if _ROUTE_TEXT.search(text) or _TRANSFORM_TEXT.search(text):
            meant = self._intended_block_name(definition)
            if meant and self._missing.pop(meant.upper(), None):
                severity = "error"
        else:
            meant = _intended_setting(name) if not definition.is_block or not _kind(definition) else None
            if meant in _LISTS:
                self._already_explained.update(item.lower() for item in list_items(text))
        if meant is None:
            return None
        start = len(definition.name) - len(name)
        span = definition.span._replace(column=definition.span.column + start, length=len(name))
        fix = replaced(SourceText.placed(name, span), meant)
        for macro in find_macros(definition.written.text):
            if fix and macro.body.lower() == name.lower():
                again = replaced(definition.written.slice(macro.start, macro.end), f"$({meant})")
                fix = fix._replace(edits=fix.edits + again.edits) if again else None
        return Finding(
            "misspelt-setting",
            severity,
            f"nothing reads {name}",
            span,
            help=f"did you mean {meant}?",
            fix=fix,
            code=Code.ROUTE_LEFT_UNLISTED if meant == ROUTE_NAMES else None,
        )

    def _intended_block_name(self, definition: Definition) -> str | None:
        name = _bare(definition)
        for setting, (short, _) in self._missing.items():
            is_other_kind = _kind(definition) and _short_name(definition).lower() == short.lower()
            is_named = f"_{name}".lower().endswith(f"_{short.lower()}") or _has_name_statement(
                definition, short
            )
            if is_other_kind or (is_named and not _kind(definition)):
                return setting[: -len(short)] + short
        if _kind(definition):
            return None
        found = re.fullmatch(r"(?i)JOB_?ROUTER?_(?:(?:PRE|POST)_)?(?:ROUTES?_)?(TRANSFORMS?_)?(\w+)", name)
        if found is None or "IDTOKEN" in name.upper():
            return None
        is_route = not found[1] and _ROUTE_TEXT.search(definition.value.text)
        return (ROUTE_PREFIX if is_route else TRANSFORM_PREFIX) + found[2]

    def _explain_missing(
        self, setting: str, name: str, finding: Finding, unlisted: list[Definition]
    ) -> Finding:
        prefix = setting[: -len(name)]
        if prefix == ROUTE_PREFIX:
            finding = finding._replace(
                notes=(f"HTCondor would skip it: {fallback_routes(self._site, name)}",)
            )
        stock = [
            each for each in self._site.config.definitions() if _kind(each) and each.span in self._site.stock
        ]
        spare = [each for each in unlisted + stock if _bare(each).upper() not in self._listed]
        names = [_short_name(each) for each in spare if _bare(each).upper().startswith(prefix)]
        meant = next((_short_name(each) for each in unlisted if _has_name_statement(each, name)), None)
        meant = meant or closest(name.strip("\"'").upper().removeprefix(prefix), names, 0.7)
        if meant is None or finding.span is None:
            return finding
        self._already_explained.add(meant.lower())
        fix = replaced(SourceText.placed(name, finding.span), meant)
        related = tuple((each.span, "this is not listed") for each in unlisted if _short_name(each) == meant)
        return finding._replace(help=f"did you mean {meant}?", fix=fix, related=related[:1])

    def _not_listed(self, definition: Definition, kind: str, name: str) -> Finding:
        lists = [ROUTE_NAMES] if kind == "route" else [PRE_NAMES, POST_NAMES]
        places = (place for setting in lists if (place := list_lacking(self._site, setting, name)))
        return Finding(
            "not-listed",
            "note" if any(is_switched_off(self._site, setting, name) for setting in lists) else "warning",
            f"{kind} {name} is defined but never used",
            definition.span,
            help=f"add it to {' or '.join(lists)}",
            code=Code.ROUTE_LEFT_UNLISTED if kind == "route" else None,
            related=tuple(places),
        )


def _intended_setting(name: str) -> str | None:
    if re.fullmatch(r"(?i)(?:SYSTEM_?|JOB_ROUTER_)?PERIODIC_?(HOLD|RELEASE|REMOVE)", name):
        return "SYSTEM_PERIODIC_" + re.split("(?i)PERIODIC_?", name)[1].upper()
    if name.upper().startswith(NAMED_FAMILIES) and not name.upper().endswith("_NAME"):
        return None
    if re.fullmatch(r"(?i)(?:CONDOR_?CE_|CE_)?PILOT_(?:JOB_)?ENV(?:IRONMENT)?", name):
        return "CONDORCE_PILOT_JOB_ENV"
    head = re.match(r"(?i)JOB_?ROUT(?:ER|E|R|ING)?_", name)
    if head is None or name.upper().startswith(_OPEN_PREFIXES):
        return closest(name, (*_ROUTER_SETTINGS, *_CE_SETTINGS), 0.93 if head is None else 0.97)
    rest = name[head.end() :]
    if rest.upper() in ("ROUTES", "NAMES", "ROUTE_LIST", "ROUTE_ORDER"):
        return ROUTE_NAMES
    if rest.upper() == "TRANSFORM_NAMES":
        return POST_NAMES
    # The shared prefix would make any two names look alike.
    meant = closest(rest, (each.removeprefix(_PREFIX) for each in _ROUTER_SETTINGS), 0.78)
    longer = [
        each for each in _ROUTER_SETTINGS if each.startswith(f"{_PREFIX}{rest.upper()}_") and "_" in rest
    ]
    if not meant and re.fullmatch(r"(?i)(DEFAULT_)?MAX_?IDLE\w*", rest):
        meant = "DEFAULT_MAX_IDLE_JOBS_PER_ROUTE"
    return _PREFIX + meant if meant else longer[0] if len(longer) == 1 else None


def is_switched_off(site: Site, setting: str, name: str) -> bool:
    """Whether an assignment under a false `if` would add `name` to the list `setting`.

    If so, the site has left the name out on purpose.
    """
    applied = {each.span[:2] for each in site.config.history(setting)}
    return any(
        line.name.text.upper() == setting.upper()
        and line.text.span()[:2] not in applied
        and name.lower() in list_items(line.value.text.lower())
        for line in site.lines
    )


def list_lacking(site: Site, setting: str, name: str) -> tuple[Span, str] | None:
    """Find the assignment to blame for `name` being missing from the list `setting`.

    That is the one that dropped the name, or else the site's last. Returns its span and a label, for a
    finding's `related`, or None if there is no such assignment.
    """
    if dropper := _assignment_that_drops(site.config, setting, name):
        return dropper.span, f"this assignment drops {name} from the list"
    own = (each for each in site.config.history(setting) if site.wrote(each.span))
    return next(((each.span, f"this list lacks {name}") for each in own), None)


def _assignment_that_drops(config: Config, setting: str, name: str) -> Definition | None:
    """The assignment that took `name` off the list."""
    for later in config.history(setting):
        if later.previous and name.lower() in list_items(later.previous.value.text.lower()):
            return later
    return None


def stock_list_replaced(site: Site) -> Iterator[Finding]:
    """Report an assignment to the list of pre- or post-route transforms that drops the CE's stock ones."""
    config = site.config
    listed = {name.lower() for setting in (PRE_NAMES, POST_NAMES) for name in config.names(setting)}
    for setting in (PRE_NAMES, POST_NAMES):
        stock = [name for name in built_in().names(setting) if config.is_defined(TRANSFORM_PREFIX + name)]
        missing = [name for name in stock if name.lower() not in listed]
        culprit = next(
            filter(None, (_assignment_that_drops(config, setting, name) for name in missing)), None
        )
        if culprit is None or culprit.span in site.stock:
            continue
        written = culprit.written
        # Whoever spells out most of the stock list has left out the rest on purpose.
        kept = [name for name in stock if name.lower() in list_items(written.text.lower())]
        wrong = next((macro for macro in find_macros(written.text) if "ROUTE" in macro.body.upper()), None)
        whole = f"$({setting})"
        fix = (
            replaced(written.slice(wrong.start, wrong.end), whole) if wrong else wrapped(written, whole + " ")
        )
        yield Finding(
            "stock-list-replaced",
            "note" if len(kept) >= len(missing) and not _relies_on(site, missing) else "warning",
            f"this assignment drops the stock transform{'s' * (len(missing) > 1)} {listing(missing)}",
            culprit.span,
            help=f"start the value with `{whole}`",
            fix=None if kept or not written.size else fix,
        )


def _relies_on(site: Site, transforms: list[str]) -> bool:
    """Whether the site sets what only these stock transforms read, or reads what they save."""
    text = " ".join(built_in().raw(TRANSFORM_PREFIX + name) or "" for name in transforms).lower()
    inputs = (key for key in STOCK_VARIABLES if key in text and not site.flow.is_read(key))
    is_env_left = "OrigRequests" in transforms and not site.flow.writers("my.orig_environment")
    return any(site.flow.writers(key) or site.config.is_defined(key) for key in inputs) or (
        is_env_left and bool(site.flow.readers("my.orig_environment"))
    )


def stock_names_reused(site: Site) -> Iterator[Finding]:
    """Report a site's transform that seems to replace a stock one by accident, by using its name."""
    listed = [name.lower() for setting in (PRE_NAMES, POST_NAMES) for name in site.config.names(setting)]
    for definition in site.definitions:
        model = built_in().definition(definition.name)
        if _kind(definition) != "transform" or model is None or definition.value is not definition.written:
            continue
        name, written = _short_name(definition), attributes_written(definition)
        is_unrelated = bool(written) and not written & attributes_written(model)
        if (is_unrelated and name.lower() in listed) or listed.count(name.lower()) > 1:
            message = f"this replaces the stock transform {name}, whose work is then not done"
            yield warning("defined-twice", message, definition.span, "give it another name")


def defined_twice(site: Site) -> Iterator[Finding]:
    """Report a site's route or transform that is lost because the same name is defined again later.

    Settings that sites usually append to, such as SYSTEM_PERIODIC_HOLD, are checked too.
    """
    for definition in site.config.definitions():
        kind, name = _kind(definition), _bare(definition)
        if name.upper().endswith("_NAMES") or not (kind or _ACCUMULATING.fullmatch(name)):
            continue
        kind, name = (kind, _short_name(definition)) if kind else ("setting", name)
        for later in definition.history():
            earlier = later.previous
            if earlier is None or earlier.span in site.stock or earlier.span == later.span:
                continue
            if later.value is not later.written or not later.value.size or not earlier.value.size:
                continue
            if later.span in site.stock:
                message, span = f"the stock {kind} {name} is read later, and replaces this one", earlier.span
                related = (later.span, "the definition in force")
            else:
                message, span = f"this replaces the {kind} {name} at {earlier.span}", later.span
                related = (earlier.span, "this definition is lost")
            help = "give one of them another name, or remove it"
            yield warning("defined-twice", message, span, help, related=(related,))
