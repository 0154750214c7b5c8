"""Scheduler and local universe: the schedd runs a job itself, if it matches an ad that is never published."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.classad.syntax.parser import parse
from shunter.match.ads import Version, number, string, version_of
from shunter.match.clause_results import Survey, Tally
from shunter.match.overlays import edited
from shunter.match.report import Report, ScheddAnswer, Suggestion, Verdict
from shunter.match.slots import Slots
from shunter.match.suggestions import Plan, Planner, replace_clause
from shunter.match.wording import Narrator
from shunter.submit.host import this_host

_COUNTS_CPUS = (24, 12, 4)
_DEFAULTS = {
    "HasContainer": "true",
    "HasSIF": "true",
    "MaxJobsRunning": "10000",
    "MaxRunningSchedulerJobsPerOwner": "200",
    "StartLocalUniverse": "TotalLocalJobsRunning < 200",
    "StartSchedulerUniverse": "TotalSchedulerJobsRunning < 500",
    "TotalLocalJobsIdle": "0",
    "TotalLocalJobsRunning": "0",
    "TotalSchedulerJobsIdle": "0",
    "TotalSchedulerJobsRunning": "0",
}
_NONE_RUNNING = Ad.of({"TotalLocalJobsRunning": 0, "TotalSchedulerJobsRunning": 0}).lines
# Where no ad gives the host's size, a job starts if it fits the first, and `depends` if it fits the second.
_MODEST_HOST = {"Cpus": 8, "Memory": 16 << 10, "Disk": 16 << 20}
_VAST_HOST = {"Cpus": 1024, "Memory": 4 << 20, "Disk": 1 << 40}
# The real ad has these too, with values that cannot be known from outside.
_UNKNOWN = frozenset(
    ("opsysver", "opsysandver", "uiddomain", "accountingdomain", "scheddipaddr", "jobsidle", "jobsrunning")
)
_THE_ONE = 1


class _Schedd(NamedTuple):
    """`assumed` names the sizes in `ad` that are guesses."""

    title: str
    ad: Ad
    assumed: tuple[str, ...] = ()


def _private_ad(public: Ad, title: str, counts_cpus: bool) -> _Schedd:
    ad = Ad(
        {name.lower(): public.lines.get(name.lower(), f"{name} = {text}") for name, text in _DEFAULTS.items()}
    )
    platform, host = string(public, "condorplatform"), this_host()
    arch = re.search(r"(?i)x86_64|aarch64|ppc64le", platform)
    ad.set("Arch", arch[0].lower().replace("x86_64", "X86_64") if arch else host.arch)
    ad.set("OpSys", "WINDOWS" if "Windows" in platform else "macOS" if "macOS" in platform else "LINUX")
    sizes = {
        "Cpus": number(public, "detectedcpus") if counts_cpus else 1,
        "Memory": number(public, "detectedmemory"),
    }
    for name, modest in _MODEST_HOST.items():
        ad.set(name, sizes.get(name) or modest)
    return _Schedd(title, ad, tuple(name for name in _MODEST_HOST if not sizes.get(name)))


def _candidates(job: Ad, ads: Sequence[Ad], given: Version | None) -> Iterator[_Schedd]:
    for public in own_schedds(job, ads) or [Ad()]:
        name = f"schedd {string(public, 'name')}".strip()
        if "Cpus" in public and "MyType" not in public:
            yield _Schedd("the schedd", public)
        elif version := given or version_of(public):
            counts_cpus = version >= _COUNTS_CPUS[: len(version)]
            yield _private_ad(public, f"{name} {'.'.join(map(str, version))}", counts_cpus)
        else:
            yield _private_ad(public, f"a {name} before 24.12.4", counts_cpus=False)
            yield _private_ad(public, f"a {name} from 24.12.4", counts_cpus=True)


def own_schedds(job: Ad, ads: Sequence[Ad]) -> Sequence[Ad]:
    """Those that the job may be on."""
    if len(ads) < 2:
        return ads
    home = string(job, "globaljobid").partition("#")[0]
    return [ad for ad in ads if string(ad, "name") == home] or ads


class _Trial:
    """Jobs against one schedd."""

    def __init__(self, schedd: _Schedd, policy: str, context: Context) -> None:
        self.schedd, self._policy, self._context = schedd, policy, context
        self.survey = self._survey({})

    def _survey(self, changes: dict[str, str]) -> Survey:
        return Survey(Slots([Ad(self.schedd.ad.lines | changes)]), self._context, self._policy)

    def tallies(self, job: Ad, survey: Survey | None = None) -> list[Tally]:
        """The schedd passes over an expression that is not there."""
        survey = survey or self.survey
        own = survey.job_side(job) if "Requirements" in job else []
        return own + (survey.slot_side(job) if self._policy in self.schedd.ad else [])

    def verdict(self, job: Ad) -> Verdict:
        def obstacles(survey: Survey) -> list[Tally]:
            return [tally for tally in self.tallies(job, survey) if tally.blocks]

        if not obstacles(self.survey):
            return "starts"
        if not obstacles(self._survey(_NONE_RUNNING)):
            return "busy"
        vast = Ad.of({name: _VAST_HOST[name] for name in self.schedd.assumed}).lines
        unknown = _UNKNOWN - self.schedd.ad.lines.keys()
        left = obstacles(self._survey(_NONE_RUNNING | vast))
        return "never" if any(unknown.isdisjoint(tally.outcome.slot_keys) for tally in left) else "depends"


def judge_on_schedd(
    job: Ad, policy: str, ads: Sequence[Ad], version: Version | None, context: Context
) -> Report:
    """`policy` is StartSchedulerUniverse or StartLocalUniverse."""
    trials = [_Trial(schedd, policy, context) for schedd in _candidates(job, ads, version)]
    verdicts = {trial: trial.verdict(job) for trial in trials}
    # Schedds that agree need not be heard one by one.
    heard = {verdict: trial for trial, verdict in reversed(verdicts.items())}
    reasons = ["the schedd runs this job itself, and tests it against a private ad in place of a slot's"]
    answers, conflicts = [], []
    for trial in [trial for trial in trials if trial in heard.values()]:
        verdict, narrator, tallies = verdicts[trial], Narrator(trial.survey, "schedd"), trial.tallies(job)
        title = "any schedd" if len(heard) == 1 < len(trials) else trial.schedd.title
        answers.append(
            ScheddAnswer(title, verdict, trial.schedd.ad, trial.schedd.assumed, narrator.rows(job, tallies))
        )
        for tally in filter(lambda tally: tally.blocks, tallies):
            reasons.append(narrator.failing(job, tally, _THE_ONE, f" on {title}"))
            conflicts.append((tally.clause.text,))
        reasons += _remarks(trial.schedd, title, verdict, tallies)
    if len(heard) > 1:
        reasons.append(
            "say which schedd it is: give `--schedd-version`, or its ad from `condor_status -schedd -l`"
        )
    return Report(
        verdicts[trials[0]] if len(heard) == 1 else "depends",
        tuple(reasons),
        conflicts=tuple(dict.fromkeys(conflicts)),
        suggestions=_suggestions(job, trials, heard["never"]) if "never" in heard else (),
        schedds=tuple(answers),
    )


def _remarks(schedd: _Schedd, title: str, verdict: Verdict, tallies: list[Tally]) -> Iterator[str]:
    read = {key for tally in tallies for key in tally.outcome.slot_keys}
    failed = {key for tally in tallies if tally.blocks for key in tally.outcome.slot_keys}
    if verdict == "starts":
        yield f"it starts on {title}"
    if "cpus" in failed and number(schedd.ad, "cpus") == 1:
        yield "before 24.12.4, that ad says Cpus = 1 whatever the host has; later schedds count the CPUs"
    guessed = [schedd.ad.lines[name.lower()] for name in schedd.assumed if name.lower() in read]
    if guessed and verdict != "never":
        yield f"no ad gives the size of the schedd's host, so this assumes {', '.join(guessed)}"
    vast = [f"{name} = {_VAST_HOST[name]}" for name in schedd.assumed if name.lower() in failed]
    if vast and verdict == "never":
        yield f"no ad gives the size of the schedd's host, but even {', '.join(vast)} would not do"
    if verdict == "depends" and failed & _UNKNOWN:
        yield "the real ad has attributes that this one lacks, and the job tests them"


def _suggestions(job: Ad, trials: list[_Trial], refusing: _Trial) -> tuple[Suggestion, ...]:
    tallies = refusing.tallies(job)
    guesses = list(Planner(refusing.survey, gentle=False).plans(job, tallies, _THE_ONE))
    for tally in tallies:
        if tally.blocks and tally.clause.appended and tally.outcome.slot_keys[:1] == ("cpus",):
            own = "TARGET.Cpus >= 1"
            advice = f"add `{own}` to `requirements`, so that submit appends no test of Cpus"
            edit = replace_clause(job, tally.clause, parse(own), advice)
            guesses.append(Plan((advice,), edit.lines))
    unconditional = Ad.of({"Requirements": True}).lines
    guesses.append(Plan(("set `MY.Requirements = true`, so that submit appends nothing",), unconditional))
    working = [
        changes
        for changes, lines in guesses
        if all(trial.verdict(edited(job, lines)) == "starts" for trial in trials)
    ]
    return tuple(Suggestion(changes, "starts", 0) for changes in dict.fromkeys(working))
