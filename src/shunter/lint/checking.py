"""Run the rules on a configuration, and keep one finding for each cause."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

from shunter.config.errors import ConfigError, UnknownValueError
from shunter.config.text import SourceText
from shunter.diagnostics import Finding, Span
from shunter.lint.causes import UNREADABLE, one_for_each_cause, with_pasted_characters_merged, with_symptoms
from shunter.lint.macro_places import with_macro_places
from shunter.lint.registry import LIST_RULES, RULES, SCHEDD_RULES, SEARCHES, SETTING_RULES, SYMPTOM_RULES
from shunter.lint.repair import edited_text
from shunter.lint.rules.loading import loader_findings
from shunter.lint.rules.policy import unparsable_settings
from shunter.lint.sample_files import SampleFiles
from shunter.lint.schedd import ScheddSite
from shunter.lint.silence import unsilenced
from shunter.lint.site import Site
from shunter.lint.stock import is_route
from shunter.lint.wrapping import as_wrapped_line, line_preserving
from shunter.routing.loading import Paths, load_router, router_from
from shunter.routing.router import Router, RouterKind
from shunter.routing.table import ROUTE_NAMES, ROUTE_PREFIX
from shunter.sources import Sources

_MOST_WRAPPED = 25
_SEVERITIES = ("error", "warning", "note")
_SCHEDD_SETTING = (
    r"JOB_TRANSFORM_|JOB_DEFAULT_|SUBMIT_|APPEND_|SYSTEM_PERIODIC_|SCHEDD|DAEMON_LIST|CONDOR_HOST"
)


_S = TypeVar("_S", bound=Site)


class Checker:
    """Runs the rules of `shunter check` on configurations, with one set of sample jobs and slots.

    `extra_rules` are further checks from packages that `lint` may not import, such as the daemon.
    """

    def __init__(
        self,
        defaults: bool,
        allow_commands: bool,
        samples: SampleFiles,
        notes: bool,
        sources: Sources | None = None,
        extra_rules: Sequence[Callable[[Router], Iterable[Finding]]] = (),
        kind: RouterKind | None = None,
    ) -> None:
        self.sources = sources or Sources()
        self._defaults = defaults
        self._allow_commands = allow_commands
        self._samples = samples
        self._notes = notes
        self._kind = kind
        self._extra_rules = extra_rules

    def check(self, paths: Paths) -> list[Finding]:
        """Return the findings for the configuration in `paths`, errors first.

        Those that a `# shunter: ignore[rule]` comment silences are left out.
        """
        drafts = dict(self.sources.drafts)
        wrapped: list[Finding] = []
        try:
            site, findings = self._findings(self._load_past_wrapped_lines(paths, wrapped))
        except ConfigError as error:
            if error.rule == "missing-file" and error.span is None:
                raise
            return [*wrapped, _placed(error.finding(), [error.file] if os.path.isfile(error.file) else [])]
        finally:
            self.sources.drafts = drafts
        router, findings = site.router, wrapped + findings
        files = {file: position for position, file in enumerate(dict.fromkeys(router.config.files))}
        own_files = [file for file in files if Span(file, 1) not in site.stock]
        placed = unsilenced((_placed(finding, own_files) for finding in findings), self.sources)
        shown = [each for each in placed if self._notes or _is_always_shown(each)]
        shown = list(with_macro_places(shown, site))
        shown.sort(key=lambda each: (files.get(each.span.file, -1), *each.span) if each.span else (-2,))
        return sorted(with_pasted_characters_merged(shown), key=_urgency)

    def _load_past_wrapped_lines(self, paths: Paths, wrapped: list[Finding]) -> ScheddSite:
        """Load the configuration with its wrapped lines joined in drafts, and add a finding for each."""
        while True:
            try:
                router = load_router(
                    paths, self._defaults, self._allow_commands, sources=self.sources, kind=self._kind
                )
            except ConfigError as error:
                if error.rule != "config-syntax" or not self._join_lines([error.finding()], wrapped):
                    raise
                continue
            schedd = ScheddSite(Site(router, self._samples.slots))
            if not self._join_lines(_syntax_errors(schedd), wrapped):
                return schedd

    def _join_lines(self, errors: list[Finding], wrapped: list[Finding]) -> bool:
        """Join the first line that one of the errors shows to be wrapped. Returns whether there was one."""
        for error in errors if len(wrapped) < _MOST_WRAPPED else ():
            text = self.sources.reread(error.span.file) if error.span else ""
            if (found := as_wrapped_line(error, text)) and found.fix and found.span:
                wrapped.append(found)
                edits = list(map(line_preserving, found.fix.edits))
                self.sources.drafts[os.path.realpath(found.span.file)] = edited_text(text, edits)
                return True
        return False

    def _findings(self, schedd: ScheddSite) -> tuple[Site, list[Finding]]:
        site, router = schedd.routing, schedd.router
        if merged := _merged_blocks(router):
            return site, merged
        # Those that say why no route is listed. The routes are then listed for the sake of the other rules.
        unlisted = [] if site.routes else list(chain(*(rule(site) for rule in LIST_RULES)))
        if any(each.rule == "no-routes" for each in unlisted) and (
            listed := _with_routes_listed(site, unlisted)
        ):
            schedd = ScheddSite(site := Site(listed, self._samples.slots))
        site.read_jobs(self._samples, SEARCHES)
        found = chain(
            unlisted,
            # Inlining brings the text of stock macros into the site's settings.
            *(
                (each for each in _as_far_as_known(rule, schedd) if _is_about_site(site, each))
                for rule in SCHEDD_RULES
            ),
            *(_as_far_as_known(rule, site) for rule in RULES),
            *(_as_far_as_known(rule, site) for rule in SETTING_RULES),
            *(rule(router) for rule in self._extra_rules),
        )
        is_access_point = _is_access_point(schedd)
        findings = one_for_each_cause(
            each for each in found if not (is_access_point and each.rule == "no-routes")
        )
        return site, with_symptoms(findings, chain(*(rule(site) for rule in SYMPTOM_RULES)))


def _as_far_as_known(rule: Callable[[_S], Iterable[Finding]], site: _S) -> Iterator[Finding]:
    """The rule's findings. If it needs a value that only HTCondor has, it ends there with a note."""
    try:
        yield from rule(site)
    except UnknownValueError as error:
        yield error.finding()._replace(severity="note")


def _syntax_errors(schedd: ScheddSite) -> list[Finding]:
    """The errors for text that does not parse. Those that cost a whole route come first."""
    found = chain(loader_findings(schedd.routing), loader_findings(schedd), unparsable_settings(schedd))
    errors = [each for each in found if each.severity == "error" and each.rule in UNREADABLE]
    return sorted(errors, key=lambda each: each.rule != "route-dropped")


def _with_routes_listed(site: Site, findings: list[Finding]) -> Router | None:
    """The router that the site would have if it listed the routes that it defines, if it defines any."""
    spans = {each.span for each in findings if each.rule == "not-listed"}
    routes = [each for each in site.definitions if is_route(each) and each.span in spans]
    if not routes or site.config.is_defined(ROUTE_NAMES):
        return None
    # Nothing says in which order they are meant, so those with a condition come first.
    routes.sort(key=lambda each: "requirements" not in each.value.text.lower())
    text = " ".join(each.name[len(ROUTE_PREFIX) :] for each in routes)
    site.config.define(
        ROUTE_NAMES, SourceText.placed(text, routes[0].span), SourceText.placed("", routes[0].span)
    )
    return router_from(site.config, kind=site.router.kind)


def _is_about_site(site: Site, finding: Finding) -> bool:
    return finding.span not in site.stock or finding.rule == "bad-policy"


def _is_access_point(site: ScheddSite) -> bool:
    """Whether the files configure a schedd and no router, so that having no route is no fault."""
    names = [each.name.upper() for each in site.definitions]
    is_router = any(
        re.match(r"JOB_?ROUT|CONDORCE_|ROUTED_JOB|DEFAULT_(MAX|QUEUE|XCOUNT)", name) for name in names
    )
    return not is_router and any(re.match(_SCHEDD_SETTING, name) for name in names)


def _merged_blocks(router: Router) -> list[Finding]:
    """The findings for blocks that run on into the next. All else that seems wrong may be their effect."""
    return [
        each for each in router.config.findings if (each.rule, each.severity) == ("block-marker", "error")
    ]


def _urgency(finding: Finding) -> tuple[int, bool]:
    """Errors come first. What pasting did comes after the mistakes that were in the text before."""
    return _SEVERITIES.index(finding.severity), finding.rule == "pasted-characters"


def _is_always_shown(finding: Finding) -> bool:
    """Whether a finding is shown without `--notes`. One note is, once samples show its effect."""
    return finding.severity != "note" or (finding.rule == "requirements-discarded" and bool(finding.notes))


def _placed(finding: Finding, files: list[str]) -> Finding:
    """The finding with a position, if it had none. An editor or a pull request can show it only at a line."""
    return finding._replace(span=Span(files[-1], 1)) if files and finding.span is None else finding
