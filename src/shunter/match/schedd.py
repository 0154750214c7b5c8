"""Match scheduler and local universe jobs, which the schedd runs itself.

The schedd tests such a job against a private ad that it never publishes, so that ad is rebuilt here from its
public one.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from shunter.classad.ad import Ad, AdView, Edits, assignments
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import number_attribute, string_attribute
from shunter.classad.syntax.parser import parse
from shunter.classad.views import overlay
from shunter.match.ads import Version, version_of
from shunter.match.clause_results import ClauseEvaluator, ClauseResult
from shunter.match.report import MatchReport, ScheddAnswer, Suggestion, Verdict
from shunter.match.slots import Slots
from shunter.match.suggestions import Plan, Planner, replace_clause
from shunter.match.wording import ClauseDescriber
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
_NONE_RUNNING = assignments({"TotalLocalJobsRunning": 0, "TotalSchedulerJobsRunning": 0})
# Where no ad gives the host's size, a job starts if it fits the first, and `depends` if it fits the second.
_SMALL_HOST = {"Cpus": 8, "Memory": 16 << 10, "Disk": 16 << 20}
_HUGE_HOST = {"Cpus": 1024, "Memory": 4 << 20, "Disk": 1 << 40}
# The real ad has these too, with values that cannot be known from outside.
_UNKNOWN = frozenset(
    ("opsysver", "opsysandver", "uiddomain", "accountingdomain", "scheddipaddr", "jobsidle", "jobsrunning")
)
_ONLY_SCHEDD = 1


class _Schedd(NamedTuple):
    """A schedd's private ad. `assumed` names the sizes in it that are guesses."""

    title: str
    ad: AdView
    assumed: tuple[str, ...] = ()


def _private_ad(public: AdView, title: str, counts_cpus: bool) -> _Schedd:
    ad = Ad({name.lower(): public.line(name) or f"{name} = {text}" for name, text in _DEFAULTS.items()})
    platform, host = public.string("CondorPlatform") or "", this_host()
    arch = re.search(r"(?i)x86_64|aarch64|ppc64le", platform)
    ad.set("Arch", arch[0].lower().replace("x86_64", "X86_64") if arch else host.arch)
    ad.set("OpSys", "WINDOWS" if "Windows" in platform else "macOS" if "macOS" in platform else "LINUX")
    sizes = {
        "Cpus": number_attribute(public, "detectedcpus") if counts_cpus else 1,
        "Memory": number_attribute(public, "detectedmemory"),
    }
    for name, small in _SMALL_HOST.items():
        ad.set(name, sizes.get(name) or small)
    return _Schedd(title, ad, tuple(name for name in _SMALL_HOST if not sizes.get(name)))


def _candidates(job: AdView, ads: Sequence[AdView], given: Version | None) -> Iterator[_Schedd]:
    for public in own_schedds(job, ads) or [Ad()]:
        name = f"schedd {public.string('Name') or ''}".strip()
        if "Cpus" in public and "MyType" not in public:
            yield _Schedd("the schedd", public)
        elif version := given or version_of(public):
            counts_cpus = version >= _COUNTS_CPUS[: len(version)]
            yield _private_ad(public, f"{name} {'.'.join(map(str, version))}", counts_cpus)
        else:
            yield _private_ad(public, f"a {name} before 24.12.4", counts_cpus=False)
            yield _private_ad(public, f"a {name} from 24.12.4", counts_cpus=True)


def own_schedds(job: AdView, ads: Sequence[AdView]) -> Sequence[AdView]:
    """Return those of the schedd `ads` that the job's GlobalJobId names, or all of them if it names none."""
    if len(ads) < 2:
        return ads
    home = (job.string("GlobalJobId") or "").partition("#")[0]
    return [ad for ad in ads if string_attribute(ad, "name") == home] or ads


class _ScheddMatcher:
    """Matches jobs against one schedd's private ad."""

    def __init__(self, schedd: _Schedd, policy: str, context: Context) -> None:
        self.schedd, self._policy, self._context = schedd, policy, context
        self.evaluator = self._evaluator({})

    def _evaluator(self, changes: Edits) -> ClauseEvaluator:
        return ClauseEvaluator(Slots([self.schedd.ad.edited(changes)]), self._context, self._policy)

    def results(self, job: AdView, evaluator: ClauseEvaluator | None = None) -> list[ClauseResult]:
        """Both sides' clauses. The schedd does not test an expression that is missing."""
        evaluator = evaluator or self.evaluator
        own = evaluator.job_side(job) if "Requirements" in job else []
        return own + (evaluator.slot_side(job) if self._policy in self.schedd.ad else [])

    def verdict(self, job: AdView) -> Verdict:
        def obstacles(evaluator: ClauseEvaluator) -> list[ClauseResult]:
            return [result for result in self.results(job, evaluator) if result.blocks]

        if not obstacles(self.evaluator):
            return "starts"
        if not obstacles(self._evaluator(_NONE_RUNNING)):
            return "busy"
        huge = assignments({name: _HUGE_HOST[name] for name in self.schedd.assumed})
        unknown = _UNKNOWN - self.schedd.ad.keys()
        left = obstacles(self._evaluator(_NONE_RUNNING | huge))
        return "never" if any(unknown.isdisjoint(result.values.slot_keys) for result in left) else "depends"


def judge_on_schedd(
    job: AdView, policy: str, ads: Sequence[AdView], version: Version | None, context: Context
) -> MatchReport:
    """Report whether a scheduler or local universe job would start. The schedd runs such a job itself.

    `policy` is StartSchedulerUniverse or StartLocalUniverse. `ads` are the pool's schedd ads, and `version`,
    if given, overrides their HTCondor version.
    """
    trials = [_ScheddMatcher(schedd, policy, context) for schedd in _candidates(job, ads, version)]
    verdicts = {trial: trial.verdict(job) for trial in trials}
    # Schedds that agree need not be heard one by one.
    by_verdict = {verdict: trial for trial, verdict in reversed(verdicts.items())}
    reasons = ["the schedd runs this job itself, and tests it against a private ad in place of a slot's"]
    answers, conflicts = [], []
    for trial in [trial for trial in trials if trial in by_verdict.values()]:
        verdict, describer, results = (
            verdicts[trial],
            ClauseDescriber(trial.evaluator, "schedd"),
            trial.results(job),
        )
        title = "any schedd" if len(by_verdict) == 1 < len(trials) else trial.schedd.title
        answers.append(
            ScheddAnswer(title, verdict, trial.schedd.ad, trial.schedd.assumed, describer.rows(job, results))
        )
        for result in filter(lambda result: result.blocks, results):
            reasons.append(describer.failing(job, result, _ONLY_SCHEDD, f" on {title}"))
            conflicts.append((result.clause.text,))
        reasons += _remarks(trial.schedd, title, verdict, results)
    if len(by_verdict) > 1:
        reasons.append(
            "say which schedd it is: give `--schedd-version`, or its ad from `condor_status -schedd -l`"
        )
    return MatchReport(
        verdicts[trials[0]] if len(by_verdict) == 1 else "depends",
        tuple(reasons),
        conflicts=tuple(dict.fromkeys(conflicts)),
        suggestions=_suggestions(job, trials, by_verdict["never"]) if "never" in by_verdict else (),
        schedds=tuple(answers),
    )


def _remarks(schedd: _Schedd, title: str, verdict: Verdict, results: list[ClauseResult]) -> Iterator[str]:
    read = {key for result in results for key in result.values.slot_keys}
    failed = {key for result in results if result.blocks for key in result.values.slot_keys}
    if verdict == "starts":
        yield f"it starts on {title}"
    if "cpus" in failed and number_attribute(schedd.ad, "cpus") == 1:
        yield "before 24.12.4, that ad says Cpus = 1 whatever the host has; later schedds count the CPUs"
    guessed = [f"{name} = {schedd.ad.text(name)}" for name in schedd.assumed if name.lower() in read]
    if guessed and verdict != "never":
        yield f"no ad gives the size of the schedd's host, so this assumes {', '.join(guessed)}"
    huge = [f"{name} = {_HUGE_HOST[name]}" for name in schedd.assumed if name.lower() in failed]
    if huge and verdict == "never":
        yield f"no ad gives the size of the schedd's host, but even {', '.join(huge)} would not do"
    if verdict == "depends" and failed & _UNKNOWN:
        yield "the real ad has attributes that this one lacks, and the job tests them"


def _suggestions(
    job: AdView, trials: list[_ScheddMatcher], refusing: _ScheddMatcher
) -> tuple[Suggestion, ...]:
    results = refusing.results(job)
    candidates = list(Planner(refusing.evaluator, requests_only=False).plans(job, results, _ONLY_SCHEDD))
    for result in results:
        if result.blocks and result.clause.appended and result.values.slot_keys[:1] == ("cpus",):
            own = "TARGET.Cpus >= 1"
            advice = f"add `{own}` to `requirements`, so that submit appends no test of Cpus"
            edit = replace_clause(job, result.clause, parse(own), advice)
            candidates.append(Plan((advice,), edit.edits))
    unconditional = assignments({"Requirements": True})
    candidates.append(Plan(("set `MY.Requirements = true`, so that submit appends nothing",), unconditional))
    working = {
        changes: edits
        for changes, edits in candidates
        if all(trial.verdict(overlay(job, edits)) == "starts" for trial in trials)
    }
    return tuple(Suggestion(changes, "starts", 0, edits) for changes, edits in working.items())
