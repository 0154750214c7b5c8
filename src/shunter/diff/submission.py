"""Compare what the two configurations' schedds do with a job as it is submitted."""

import random
import re
from collections.abc import Container, Iterator
from itertools import zip_longest
from typing import NamedTuple

from shunter.classad.ad import AdView
from shunter.classad.formats.stream import Source
from shunter.config.syntax import list_items
from shunter.config.table import Config
from shunter.diff.settings import Setting, changed_expressions, edited_line, known_value
from shunter.jobs import Job, JobReader, forget_routing
from shunter.routing.router import Router
from shunter.sources import MAX_FILE_SIZE
from shunter.submit.schedd import (
    REQUIREMENT_NAMES,
    REQUIREMENT_PREFIX,
    TRANSFORM_NAMES,
    TRANSFORM_PREFIX,
    Admission,
    ScheddRules,
)

_SUBMIT_SETTING = re.compile(r"(?i)(?:SUBMIT\.)?((?:JOB_DEFAULT_|APPEND_|DEFAULT_RANK|SUBMIT_ATTRS)\w*)")


class JobPair(NamedTuple):
    """One input job as the old and the new configuration each see it.

    The two differ only if the job comes from a submit file and the submit defaults have changed.
    """

    old: Job
    new: Job


class Arrival(NamedTuple):
    """A job after one side's schedd has processed it. `rules` is None if no schedd rules were applied."""

    admission: Admission
    rules: ScheddRules | None = None


def submit_settings(old: Config, new: Config, ignored: Container[str] = ()) -> list[Setting]:
    """List the submit defaults, such as JOB_DEFAULT_* and SUBMIT_ATTRS, that differ in `old` and `new`."""
    configs = old.seen_by("SUBMIT"), new.seen_by("SUBMIT")
    defined = (_SUBMIT_SETTING.fullmatch(each.name) for config in configs for each in config.definitions())
    added = [name.lstrip("+") for config in configs for name in _listed(config, "SUBMIT_ATTRS")]
    return list(changed_expressions(*configs, [*(found[1] for found in defined if found), *added], ignored))


def read_twice(source: Source, old: JobReader, new: JobReader) -> Iterator[JobPair]:
    """Read a submit file under the old and the new configuration, and yield each job as a pair.

    A job that either cannot build is yielded as both halves of its pair.
    """
    text = source.text(MAX_FILE_SIZE)
    readings = (reader.read(Source(source.name, iter([text]))) for reader in (old, new))
    for before, after in zip_longest(*readings):
        if before and after and before.admission and after.admission:
            yield JobPair(before, after)
        elif broken := next((job for job in (before, after) if job and not job.admission), None):
            yield JobPair(broken, broken)


class Schedds:
    """The old and the new schedd's job transforms and submit requirements. `settings` are those changed."""

    def __init__(self, old: Router, new: Router, ignored: Container[str]) -> None:
        self._rules = ScheddRules(old.config, old.context.clock), ScheddRules(new.config, new.context.clock)
        configs = self._rules[0].config, self._rules[1].config
        requirements = [
            REQUIREMENT_PREFIX + name + suffix
            for config in configs
            for name in _listed(config, REQUIREMENT_NAMES)
            for suffix in ("", "_REASON", "_IS_WARNING")
        ]
        names = [TRANSFORM_NAMES, REQUIREMENT_NAMES, *requirements]
        self.settings = list(changed_expressions(*configs, names, ignored))
        former = {name.lower() for name in _listed(configs[0], TRANSFORM_NAMES)}
        edited = set()
        for name in _listed(configs[1], TRANSFORM_NAMES):
            line = edited_line(*configs, TRANSFORM_PREFIX + name)
            if (TRANSFORM_PREFIX + name).lower() not in ignored and (line or name.lower() not in former):
                edited.add(name.lower())
                if line:
                    setting, span = line[1].name, line[1].span
                    texts = (" ".join((config.raw(setting) or "").split()) or None for config in configs)
                    self.settings.append(Setting(setting, next(texts), next(texts), span, []))
        self._edited = self._rules[0].only(edited), self._rules[1].only(edited)
        self._affects_queued_jobs = bool(self.settings)
        self.settings += submit_settings(old.config, new.config, ignored)

    def arrivals(self, pair: JobPair) -> tuple[Arrival, Arrival] | None:
        """Pass the job through the old and the new schedd's rules, as happens before a router sees it.

        Returns None if the job is unreadable or is itself a routed copy.
        """
        old, new = pair
        if old.admission and new.admission:
            # The two readings of a submit file may fall in different seconds.
            dates = old.admission.submitted.only(("qdate", "enteredcurrentstatus"))
            return _admit(self._rules[0], old.admission.submitted, old), _admit(
                self._rules[1], new.admission.submitted | dates, new
            )
        if old.ad is None:
            return None
        queued = Arrival(Admission(old.ad, old.ad))
        if not self._affects_queued_jobs:
            return queued, queued
        # A queued job has had the old transforms, so it gets just the edited ones, and only if they differ.
        before, after = (_admit(rules, old.ad, old) for rules in self._edited)
        if before.admission.ad == after.admission.ad:
            after = Arrival(after.admission._replace(ad=old.ad))
        return Arrival(before.admission._replace(ad=old.ad)), after


def _listed(config: Config, setting: str) -> list[str]:
    return list_items(known_value(config, setting))


def _admit(rules: ScheddRules, ad: AdView, job: Job) -> Arrival:
    random.seed(job.label)
    admission = rules.admit(ad)
    forget_routing(admission.ad)
    return Arrival(admission, rules)
