"""Run the rules on a configuration, and keep one finding for each cause."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

from shunter.config.errors import ConfigError
from shunter.diagnostics import Code, Finding, Span
from shunter.lint.rules import (
    conditions,
    destinations,
    failures,
    lists,
    loading,
    missed_jobs,
    names,
    old_syntax,
    overwrites,
    quoting,
    requests,
    shadowing,
    timing,
    values,
)
from shunter.lint.sample_files import SampleFiles
from shunter.lint.silence import unsilenced
from shunter.lint.site import Search, Site
from shunter.routing.loading import Paths, load_router
from shunter.routing.router import Router, RouterKind
from shunter.sources import Sources, path_list

# Causes come before what may be their effects: on one line, the first finding hides most later ones.
_RULES: tuple[Callable[[Site], Iterable[Finding]], ...] = (
    loading.loader_findings,
    old_syntax.old_settings,
    lists.disagreements,
    lists.stock_list_replaced,
    lists.defined_twice,
    names.unread_attributes,
    names.unread_variables,
    names.attribute_as_setting,
    values.pasted_values,
    values.route_settings,
    values.statement_values,
    values.bad_conditions,
    timing.renamed_attributes,
    timing.frozen_policies,
    requests.slots_on_grid_routes,
    overwrites.dead_writes,
    overwrites.replaced_conditions,
    timing.self_references,
    timing.conditions_on_results,
    quoting.single_quotes,
    names.unset_attributes,
    names.unset_variables,
    quoting.bare_words,
    quoting.unquoted_name_lists,
    timing.early_reads,
    timing.early_conditions,
    timing.early_switches,
    quoting.type_mismatches,
    conditions.undefined_comparisons,
    conditions.unknown_functions,
    conditions.targets_without_slot,
    conditions.numeric_conditions,
    missed_jobs.case_only_misses,
    missed_jobs.proxy_only_conditions,
    values.pasted_expressions,
    requests.fractional_requests,
    requests.implausible_walltimes,
    requests.lost_cores,
    requests.overridden_requests,
    shadowing.shadowed_routes,
    destinations.missing_destinations,
    destinations.missing_target_universes,
    destinations.discarded_requirements,
    destinations.reversed_gpu_tests,
    failures.limits_exceeded,
    failures.sample_failures,
)
# What the rules ask of the sample jobs.
_SEARCHES: tuple[Search[Any], ...] = (
    missed_jobs.case_sensitive_tests,
    missed_jobs.routes_closed_to_tokens,
    requests.lossy_routes,
    destinations.whole_node_routes,
    destinations.gpu_routes,
    failures.failing_lines,
)
# These may be mere effects of anything else that is wrong on their line.
_EFFECTS = frozenset(
    (
        "bad-condition",
        "bad-value",
        "fractional-request",
        "job-text",
        "no-destination",
        "target-undefined",
        "transform-fails",
    )
)
# After one of these, the rest of the line can't be judged.
_UNREADABLE = ("bad-statement", "bad-value", "route-dropped", "statement-dropped")
_GARBLED = (*_UNREADABLE, "old-prefix")
# These point at the head of a route, and have nothing to do with each other.
_ABOUT_ROUTES = frozenset(("cores-not-forwarded", "needs-targetuniverse", "shadowed-route", "stock-gpu-test"))


def check(
    paths: Paths = (),
    *,
    defaults: bool = True,
    allow_commands: bool = False,
    jobs: Paths = (),
    slots: Paths = (),
    notes: bool = False,
    router: RouterKind | None = None,
) -> list[Finding]:
    """The mistakes in a configuration, in reading order. `paths` are read as `load_router` reads them.

    `jobs` and `slots` name files of samples. A configuration that can't be read gives one finding;
    a path that doesn't exist, or an unreadable sample, raises ShunterError.
    """
    return Checker(defaults, allow_commands, SampleFiles(jobs, slots), notes, kind=router).check(
        path_list(paths)
    )


class Checker:
    """Checks configurations against one set of samples. `extra_rules` come from higher layers, as the
    daemon's do.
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
        """The findings for the configuration in `paths`, without those that a comment silences."""
        try:
            router = load_router(
                paths, self._defaults, self._allow_commands, sources=self.sources, kind=self._kind
            )
            site = Site(router, self._samples.slots)
            site.read_jobs(self._samples.jobs(router), _SEARCHES)
            found = [*(rule(site) for rule in _RULES), *(rule(router) for rule in self._extra_rules)]
            findings = _merged_blocks(router) or _one_for_each_cause(chain(*found))
        except ConfigError as error:
            if error.rule == "missing-file" and error.span is None:
                raise
            return [_placed(error.finding(), [error.file] if os.path.isfile(error.file) else [])]
        files = {file: position for position, file in enumerate(dict.fromkeys(router.config.files))}
        own_files = [file for file in files if Span(file, 1) not in site.stock]
        placed = unsilenced((_placed(finding, own_files) for finding in findings), self.sources)
        shown = [each for each in placed if self._notes or _is_always_shown(each)]
        return sorted(
            shown, key=lambda each: (files.get(each.span.file, -1), *each.span) if each.span else (-2,)
        )


def _merged_blocks(router: Router) -> list[Finding]:
    """The findings for blocks that run on into the next. All else that seems wrong may be their effect."""
    return [
        each for each in router.config.findings if (each.rule, each.severity) == ("block-marker", "error")
    ]


def _is_always_shown(finding: Finding) -> bool:
    """Whether a finding is shown without `--notes`. One note is, once samples show its effect."""
    return finding.severity != "note" or (finding.rule == "requirements-discarded" and bool(finding.notes))


def _placed(finding: Finding, files: list[str]) -> Finding:
    """The finding with a position, if it had none. An editor or a pull request can show it only at a line."""
    return finding._replace(span=Span(files[-1], 1)) if files and finding.span is None else finding


def _one_for_each_cause(findings: Iterable[Finding]) -> list[Finding]:
    """Drop the findings that an earlier one on the same line explains."""
    by_line: dict[tuple[str, int] | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        kept = by_line[finding.span[:2] if finding.span else None]
        if (
            kept
            and _is_stray_character(kept[0])
            and finding.rule in _UNREADABLE
            and finding.severity == "error"
        ):
            kept[0] = kept[0]._replace(severity="error", notes=finding.notes)
        elif not any(_hides(earlier, finding) for earlier in kept):
            kept.append(finding)
            for span, _ in (
                finding.related if finding.severity == "error" and finding.rule in _UNREADABLE else ()
            ):
                by_line[span[:2]].append(finding)
    return _without_follow_ups(list(dict.fromkeys(finding for kept in by_line.values() for finding in kept)))


def _is_stray_character(finding: Finding) -> bool:
    """Whether it is about a pasted character that Shunter cannot read past, such as a curly quote."""
    edits = finding.fix.edits if finding.rule == "pasted-characters" and finding.fix else ()
    return any(edit.text.strip() for edit in edits)


def _hides(earlier: Finding, later: Finding) -> bool:
    """Whether `later` would only repeat `earlier`, or be a consequence of it."""
    if earlier.span is None or later.span is None or earlier.severity == "note" != later.severity:
        return earlier == later
    if earlier.rule == later.rule:
        return earlier.span == later.span
    if later.severity == "error":
        return False
    if earlier.rule == "pasted-characters":
        return _is_stray_character(earlier)
    if earlier.rule in _GARBLED or later.rule in _EFFECTS:
        return not (earlier.rule == "requirements-equals" and later.rule == "target-undefined")
    return _overlap(earlier.span, later.span) and not {earlier.rule, later.rule} & _ABOUT_ROUTES


def _overlap(one: Span, other: Span) -> bool:
    return one.column < other.column + other.length and other.column < one.column + one.length


def _without_follow_ups(findings: list[Finding]) -> list[Finding]:
    """Replace "no route is listed" with the finding that says why none is."""
    causes = [each for each in findings if each.code is Code.ROUTE_LEFT_UNLISTED]
    if not causes or not any(each.rule == "no-routes" for each in findings):
        return findings
    note = "no route is listed, so HTCondor would route no job at all"
    first = causes[0]._replace(severity="error", notes=(note,))
    return [first if each is causes[0] else each for each in findings if each.rule != "no-routes"]
