"""The model of a configuration that every rule is given."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from shunter.analysis.dataflow import Binding, DataFlow
from shunter.analysis.def_use import ATTRIBUTE, POST, PRE, ROUTE, SETTING, Stage, Step, attribute
from shunter.classad.ad import Ad, AdView
from shunter.config.errors import ConfigError
from shunter.config.syntax import Line, scan
from shunter.config.table import Definition
from shunter.config.text import SourceText
from shunter.diagnostics import Code, Span
from shunter.lint import vocabulary
from shunter.lint.formulas import LOOK_BACK, Formula, formulas_of
from shunter.lint.sample_files import SampleFiles
from shunter.lint.samples import K, Probe, Sample, Samples
from shunter.lint.stock import Stock
from shunter.routing.route import Route
from shunter.routing.router import Outcome, Router
from shunter.routing.table import (
    POST_NAMES,
    PRE_NAMES,
    ROUTE_NAMES,
    ROUTE_PREFIX,
    TRANSFORM_PREFIX,
    listed_at,
)
from shunter.submit.schedd import ScheddRules
from shunter.text import BOM
from shunter.transform.statements import Transform
from shunter.transform.trace import Event, Trace

BATCH_SYSTEMS = ("batch", "blah", "lsf", "pbs", "sge", "slurm")
# A pilot that asks for nothing.
PLAIN_JOB = Ad.of(
    {
        "ClusterId": 1,
        "ProcId": 0,
        "JobUniverse": 5,
        "JobStatus": 1,
        "Owner": "pilot",
        "Cmd": "pilot.sh",
        "Environment": "",
        "Requirements": True,
        "RequestCpus": 1,
        "RequestMemory": 1,
    }
)
_ALWAYS_RELEVANT = (
    *vocabulary.SIZES,
    *(
        "requirements",
        "requestdisk",
        "jobuniverse",
        "jobstatus",
        "authtokenissuer",
        "authtokensubject",
        "x509userproxyvoname",
        "wantwholenode",
        "default_cerequirements",
    ),
)


class Site:
    """A site's loaded configuration as lint rules see it: its router, data flow and sample jobs.

    `steps`, `bindings` and `definitions` hold only what the site wrote. `flow` covers the CE's stock
    transforms as well.
    """

    def __init__(self, router: Router, slots: Sequence[AdView] = ()) -> None:
        self.router, self.config, self.context = router, router.config, router.context
        # The rules try made-up jobs, which a site's hooks must never see.
        router.runs_hooks = False
        router.refuses_unknown_values = False
        self.stock = Stock(router.config)
        self.routes = router.routes
        self.findings = router.findings
        self.samples = Samples(slots)
        table = router.table
        bodies = [route.transform for route in self.routes] + table.dropped
        self._analyse(self._stages_of({PRE: table.pre, ROUTE: bodies, POST: table.post}))

    def _stages_of(self, phases: dict[int, list[Transform]]) -> list[Stage]:
        lost = {each.span[:2] for each in self.findings if each.span and each.rule == "requirements-equals"}
        return [
            Stage(transform, phase, position, lost, self.config.sources)
            for phase, transforms in phases.items()
            for position, transform in enumerate(transforms)
        ]

    def _analyse(self, stages: list[Stage]) -> None:
        self.stages = {stage.transform: stage for stage in stages}
        self.flow = DataFlow([step for stage in stages for step in stage.steps], self.config)
        self.steps = [
            step
            for step in self.flow.steps
            if self.wrote(step.transform.span if step.keyword == SETTING else step.span)
        ]
        self._own = set(self.steps)
        self._route_of = {route.transform: route for route in self.routes}
        self._plain_outcomes: dict[Route, Outcome] = {}
        self._formulas: dict[tuple[Step, int], Formula] = {}
        self._traces: dict[Route, list[Event]] = {}
        self._witnesses: dict[Search[Any], dict[Any, Sample]] = {}
        self.samples.relevant |= self._relevant_attributes()

    def read_jobs(self, files: SampleFiles, searches: "Iterable[Search[Any]]") -> None:
        """Route the sample jobs and run every search on them, keeping the results for `witnesses`.

        The jobs are not kept, so a search that is not passed here cannot be run later.
        """
        self._witnesses = self.samples.search(self.router, files, {each: each(self) for each in searches})

    def witnesses(self, search: "Search[K]") -> dict[K, Sample]:
        """Return what a search of the sample jobs found, each item with the first job that showed it."""
        return self._witnesses[search]

    def _relevant_attributes(self) -> set[str]:
        names = set(_ALWAYS_RELEVANT)
        for step in self.steps:
            names.update(reference.name.lower() for reference in step.value.references)
            names.update(use.name.text.lower() for use in step.uses if use.is_attribute)
            if step.key.startswith(ATTRIBUTE) and step.name.text.lower() not in vocabulary.KNOWN:
                names.add(step.name.text.lower())
        names |= {name.removeprefix("orig_") for name in names}
        # These differ from job to job, and say nothing about its way.
        return names - (vocabulary.CHANGING.keys() - {"jobstatus"})

    def step_at(self, span: Span) -> Step | None:
        """Return the site-written step that starts on the span's line, or None if there is none."""
        return self._steps_by_line.get(span[:2])

    @cached_property
    def _steps_by_line(self) -> dict[tuple[str, int], Step]:
        return {step.span[:2]: step for step in self.steps}

    @cached_property
    def schedd_rules(self) -> ScheddRules:
        """The schedd's job transforms and submit requirements."""
        return ScheddRules(self.config)

    @cached_property
    def formulas(self) -> list[Formula]:
        """Every expression that the site wrote."""
        return list(formulas_of(self))

    @cached_property
    def expression_steps(self) -> list[Step]:
        """The site's steps that hold an expression, plus a copy with macros inlined of each that has any."""
        steps = [step for step in self.steps if step.has_expression]
        formulas = (each for each in self.formulas if each.keyword != "=")
        return steps + [
            each.step.with_value(each.value.source)
            for each in formulas
            if each.step and each.has_inlined_macros
        ]

    def formula_at(self, step: Step, look_back: int = LOOK_BACK) -> Formula:
        """Return the step's value as a `Formula`, which knows its types and constant parts.

        `look_back` is how many earlier assignments in a chain are followed to infer a name's type.
        """
        if (step, look_back) not in self._formulas:
            self._formulas[step, look_back] = Formula(self, step.name.text, step.value, step, look_back)
        return self._formulas[step, look_back]

    def setting(self, name: str) -> str:
        """Return a setting's expanded value, or "" if it needs an HTCondor default that is unknown here."""
        try:
            return self.config.get(name)
        except ConfigError as error:
            if error.code is not Code.UNKNOWN_VALUE:
                raise
            return ""

    def wrote(self, span: Span | None) -> bool:
        """Whether the site wrote this line, and not the CE's packages."""
        return span is not None and span not in self.stock

    def is_own(self, step: Step) -> bool:
        """Whether the site wrote the step, and not the CE's packages."""
        return step in self._own

    @cached_property
    def bindings(self) -> list[Binding]:
        """The site-written variable assignments in transforms, and site settings that transforms refer to."""
        return [
            each
            for each in self.flow.bindings()
            if (self.is_own(each.step) if each.step else each.value.source.span() not in self.stock)
        ]

    @cached_property
    def definitions(self) -> list[Definition]:
        """The site-written configuration settings in force, without those prefixed for another daemon."""
        prefix = self.config.subsystem + "."
        return [
            each
            for each in self.config.definitions()
            if each.span not in self.stock and "." not in each.name.upper().removeprefix(prefix)
        ]

    @cached_property
    def lines(self) -> list[Line]:
        """The parsed lines of the site's files, even under a false `if`, but not those inside `@=` blocks."""
        files = (each for each in dict.fromkeys(self.config.files) if self.wrote(Span(each, 1)))
        texts = (SourceText.of(self.config.sources.reread(file).removeprefix(BOM), file) for file in files)
        found: list[Line] = []
        for text in texts:
            # Text under a false `if` need not be well formed.
            with suppress(ConfigError):
                found += scan(text, release=self.config.release)
        return found

    def describe(self, step: Step) -> str:
        """Name the step's route or transform for a message: "route Gpu" or "the stock transform Memory"."""
        return f"the stock {step.owner}" if not self.is_own(step) else step.owner

    def listing_of(self, step: Step) -> tuple[tuple[Span, str], ...]:
        """Where the site lists the step's transform as pre- or post-route, for a finding's `related`.

        That is one span with its label, or nothing if the site did not list the transform.
        """
        setting = {PRE: PRE_NAMES, POST: POST_NAMES}.get(step.phase) if self.routes else None
        span = setting and listed_at(self.config, setting, step.transform.name)
        return ((span, f"{step.transform.name} runs here"),) if span and self.wrote(span) else ()

    def listing_of_route(self, route: Route) -> tuple[tuple[Span, str], ...]:
        """Return where the site lists a route in JOB_ROUTER_ROUTE_NAMES, for a finding's `related`.

        That is one span with its label, or nothing if the site did not list the route.
        """
        span = listed_at(self.config, ROUTE_NAMES, route.name)
        return ((span, f"{route.name} is listed here"),) if span and self.wrote(span) else ()

    def routes_of(self, step: Step) -> list[Route]:
        """Return the routes on which the step can run: its own, or all for a pre- or post-route transform."""
        if step.route is None:
            return self.routes
        return [self._route_of[step.route]] if step.route in self._route_of else []

    def is_batch(self, route: Route) -> bool:
        """Whether the route leads to a batch system other than HTCondor."""
        return route in self._batch_routes

    @cached_property
    def _batch_routes(self) -> set[Route]:
        return {route for route in self.routes if self.grid_type(route) in BATCH_SYSTEMS}

    def grid_type(self, route: Route) -> str:
        """Return the first word of the route's final GridResource in lower case, such as "batch", or ""."""
        resource = route.grid_resource
        if self.flow.writers(attribute("GridResource"), route.transform) and (
            ad := self.plain_outcome(route).ad
        ):
            resource = (ad.text("GridResource") or "").strip('"')
        return "".join(resource.lower().split()[:1])

    def is_known(self, name: str) -> bool:
        """Whether an attribute of this name is likely to exist.

        It is if it is a well-known name, a sample job or slot has it, a transform sets it, or a stock
        transform reads it.
        """
        key = name.lower()
        if key in vocabulary.KNOWN or key in self.samples.job_types or key in self.samples.slot_types:
            return True
        # A stock pattern could make any name that starts alike, so it vouches for none.
        writers = (
            each for each in self.flow.writers(attribute(key)) if self.is_own(each) or not each.pattern
        )
        is_stock_input = any(
            not (self.is_own(each) or each.pattern) for each in self.flow.readers(attribute(key))
        )
        return key.startswith(("match_", "machineattr")) or is_stock_input or any(writers)

    def is_mentioned_elsewhere(self, name: str) -> bool:
        """Whether a sample job has the attribute, or a setting such as SUBMIT_ATTRS names it."""
        key = name.lower()
        return key in self.samples.job_types or key in self._words_elsewhere

    @cached_property
    def _words_elsewhere(self) -> set[str]:
        return {
            word
            for each in self.config.definitions()
            if not self.owns(each) and each.name.lower() not in self.flow.settings
            if each.span not in self.stock and not each.name.upper().endswith("_NAMES")
            for word in re.findall(r"\w+", each.value.text.lower())
        }

    def owns(self, definition: Definition) -> bool:
        """Whether a setting is already analysed as steps of this site, as a route or a transform is."""
        return re.search(f"(?i){ROUTE_PREFIX}|{TRANSFORM_PREFIX}", definition.name) is not None

    def is_listed_for_router(self, name: str) -> bool:
        """Whether one of the router's lists names this route or transform."""
        lists = (ROUTE_NAMES, PRE_NAMES, POST_NAMES)
        return any(name.lower() == each.lower() for setting in lists for each in self.config.names(setting))

    def is_supplied(self, name: str) -> bool:
        """Whether jobs are likely to arrive with this attribute: it is usual, or a sample job has it."""
        key = name.lower()
        is_usual = key in vocabulary.KNOWN and key not in vocabulary.SITE_ASSIGNED
        return (is_usual and not key.startswith("orig_")) or key in self.samples.job_types

    def plain_outcome(self, route: Route) -> Outcome:
        """Return the result of sending a minimal job, with no requests of its own, down the route."""
        if route not in self._plain_outcomes:
            self._plain_outcomes[route] = self.router.send(PLAIN_JOB, route)
        return self._plain_outcomes[route]

    def events(self, route: Route, job: Ad = PLAIN_JOB) -> list[Event]:
        """Send `job`, by default a minimal one, down the route, and return the traced reads and writes."""
        if job is PLAIN_JOB and route in self._traces:
            return self._traces[route]
        self.router.send(job, route, trace := Trace())
        if job is PLAIN_JOB:
            self._traces[route] = trace.events
        return trace.events

    def batch_routes_of(self, step: Step) -> Iterator[Route]:
        """Yield the routes to a batch system other than HTCondor on which the step runs.

        A conditional step of a pre- or post-route transform counts only if it runs for a job with no
        requests.
        """
        for route in filter(self.is_batch, self.routes_of(step)):
            if (
                step.route
                or not step.path
                or any(each.subject is step.subject for each in self.events(route))
            ):
                yield route


Search = Callable[[Site], Probe[K]]
