"""Ask the batch system about a routed copy: Slurm for its own reason, or a pool's slots for a match."""

import os
import re

from shunter.batch.request import Directive
from shunter.batch.slurm import slurm_destination, slurm_request
from shunter.classad.ad import Ad
from shunter.classad.universes import GRID
from shunter.daemon.job import HELD, REMOVED, WAIT_REASON, status
from shunter.daemon.runners.slurm_commands import SACCT, SQUEUE, SlurmJob, parse_jobs
from shunter.inspection.installation import Installation
from shunter.inspection.past_ids import past_slurm_id
from shunter.inspection.queues import QueryError, id_of, run_tool
from shunter.inspection.slurm_ids import parse_slurm_id
from shunter.inspection.story import WIDTH, Cause, Evidence, Step, Verdict
from shunter.text import clipped, listing

# What Slurm's commoner reasons mean, and what to do. The first pattern that matches counts.
_REASONS = {
    "Priority": ("jobs of higher priority are ahead of it", "Wait, or see `sprio -j ID`."),
    "Resources": ("the nodes that it needs are in use", "Wait; `squeue --start -j ID` estimates how long."),
    "None": ("Slurm has yet to consider it", "Wait a moment."),
    "JobHeld.*": ("it is held there", "Release it with `scontrol release ID`."),
    "BeginTime": ("its start time is still to come", "See `scontrol show job ID`."),
    "Partition(Down|Inactive)": ("its partition is not up", "See `sinfo`, or route such jobs elsewhere."),
    "Partition.*|BadConstraints": (
        "it asks for more than its partition allows or has",
        "Compare the directives with `scontrol show partition`, and change the route.",
    ),
    "(ReqNodeNotAvail|Nodes required).*": ("the nodes that it needs are down or reserved", "See `sinfo -R`."),
    "(QOS|Assoc).*": ("it is at a limit of its account or QOS", "See `sacctmgr show qos` and `show assoc`."),
}
_OTHER_REASON = "", "See `scontrol show job ID`."


def slurm_id(job: Ad) -> str | None:
    """Return the Slurm job id of a copy, or of a job in the embedded queue; None if it has none."""
    return parse_slurm_id(_batch_id(job))


def _batch_id(job: Ad) -> str:
    return job.string("GridJobId") or job.string("BatchJobId") or ""


def _was_never_accepted(copy: Ad) -> bool:
    """Whether a copy with no Slurm id was stopped in mid-submission, as when sbatch refuses it.

    A cancelled job leaves the same unfinished GridJobId, but also its last state in GridJobStatus.
    """
    return bool(_batch_id(copy)) and not copy.string("GridJobStatus")


class BatchView:
    """Looks up a routed copy in the batch system, Slurm or an HTCondor pool, for `shunter why`.

    `slurm_job` is Slurm's record of it, or None if there is none or it cannot be read.
    """

    def __init__(self, installation: Installation, source: Ad, copy: Ad) -> None:
        self._installation = installation
        self._source = source
        self._copy = copy
        self._destination = slurm_destination(copy, installation.router.context)
        self._id = (slurm_id(copy) or slurm_id(source) or self._past_id()) if self._destination else None
        request = self._destination and slurm_request(
            copy, installation.router.context, round_up=installation.tools is None
        )
        self._request = request or None
        self.slurm_job = self._ask_slurm(self._id) if self._id else None

    def steps(self) -> tuple[Step, ...]:
        """Return what `shunter why` shows of the batch system: the Slurm job and directives, or the slot."""
        if self._request is None:
            slot = self._copy.string("RemoteHost") or self._copy.string("LastRemoteHost")
            if slot or (batch_id := _batch_id(self._copy)):
                return (Step("slot", slot) if slot else Step("batch system", batch_id),)
            return ()
        text = f"job {self._id}" if self._id else "it has no job there now"
        if job := self.slurm_job:
            text += f" is {job.state}" + f" on {job.nodes}" * (job.nodes not in ("", "None assigned"))
            text += f", for the reason {job.reason}" * (job.reason not in ("", "None"))
        directives = [Evidence(self._shown(each)) for each in self._request.all_directives]
        return (
            Step("Slurm", text, (*directives, *(Evidence(loss.reason) for loss in self._request.losses))),
        )

    def _shown(self, directive: Directive) -> str:
        """The directive and, if the copy is held and so may need an edit, the attributes behind it."""
        names = directive.attributes if status(self._copy) == HELD else ()
        return f"{directive}  (from {listing(names)})" if names else str(directive)

    def unnoticed_end(self) -> Verdict | None:
        """The verdict on a copy that seems to run, if Slurm says that it has ended."""
        return _verdict_of_slurm(job) if (job := self.slurm_job) and job.ending() else None

    def why_idle(self) -> Verdict:
        """Explain why the copy is idle: it is pending in the batch system, or has yet to get there."""
        if job := self.slurm_job:
            return _verdict_of_slurm(job)
        if self._installation.tools is None:
            reason = self._source.string(WAIT_REASON) or "it is about to start"
            return Verdict(Cause.BATCH_PENDING, f"is routed, and waits: {reason}")
        if self._copy.integer("JobUniverse") != GRID:
            return self._verdict_of_pool()
        # The grid manager writes all but the last word of GridJobId before it submits.
        if self._id or (self._destination is None and _batch_id(self._copy)):
            return Verdict(Cause.BATCH_PENDING, "is idle in the batch system", "Ask the batch system why.")
        return self._verdict_of_grid_manager()

    def _verdict_of_grid_manager(self) -> Verdict:
        """A misspelt GridResource looks just like a batch system that is down."""
        log = f"{self._copy.string('Owner')}'s GridmanagerLog"
        resource = clipped(self._copy.text("GridResource") or "undefined", WIDTH)
        place = f"the batch system (GridResource = {resource})"
        if self._copy.integer("GridResourceUnavailableTime"):
            problem = f"cannot reach {place}"
            advice = (
                f"Run `shunter check` to find a mistake in that GridResource. If it has none, read {log}."
            )
        else:
            problem = f"has yet to hand it to {place}"
            advice = f"If this lasts, read {log}, and see GRIDMANAGER_MAX_SUBMITTED_JOBS_PER_RESOURCE."
        return Verdict(Cause.NOT_SUBMITTED, f"is routed, but the grid manager {problem}", advice)

    def _past_id(self) -> str | None:
        """The grid manager sets LastRemoteStatusUpdate as it begins to submit a copy, and it stays."""
        site, copy = self._installation.site, self._copy
        if site is None or status(copy) not in (HELD, REMOVED) or "LastRemoteStatusUpdate" not in copy:
            return None
        try:
            if found := past_slurm_id(site.target.log, id_of(copy)):
                return found
            cause = "it has none now"
        except OSError as error:
            cause = str(error.strerror)
        if not _was_never_accepted(copy):
            self._installation.unseen.append(
                f"any Slurm id that the copy had, which only {site.target.log} keeps, for a time: {cause}"
            )
        return None

    def _ask_slurm(self, job_id: str) -> SlurmJob | None:
        """squeue forgets a job some minutes after its end, and sacct needs accounting."""
        assert self._destination
        assert self._request
        if self._destination.remote:
            self._installation.unseen.append(f"Slurm, which is on {self._destination.remote}")
            return None
        options = [
            f"--jobs={job_id}",
            *(f"--clusters={name}" for name in filter(None, [self._request.value("-M")])),
        ]
        problems = []
        for command in [word for word in SQUEUE if word != "--me"], SACCT:
            try:
                output = run_tool([*command, *options], "Slurm", os.environ)
            except QueryError as error:
                problems.append(error.message)
            else:
                if found := next((job for job in parse_jobs(output) if job.id == job_id), None):
                    return found
        cause = problems[0] if problems else "Slurm does not show it to this user"
        self._installation.unseen.append(f"Slurm's record of job {job_id}: {cause}")
        return None

    def _verdict_of_pool(self) -> Verdict:
        from shunter.match.matcher import Matcher
        from shunter.match.pool import Pool

        tools, site = self._installation.tools, self._installation.site
        assert tools
        assert site
        pool, place = Pool(), ["-pool", site.target.pool] if site.target.pool else []
        try:
            for query in ["-constraint", "DynamicSlot isnt true"], ["-schedd"]:
                for ad in tools.ask("condor_status", place + query, "the pool's collector")():
                    pool.add(ad)
        except QueryError as error:
            self._installation.unseen.append(f"the pool's slots: {error.message}")
            return Verdict(Cause.UNKNOWN, "is idle in the pool", "Run `shunter match` on the pool's slots.")
        report = Matcher(pool).report(self._copy)
        first, *others = report.reasons or ("a slot would take it",)
        changes = [f"it {each.verdict} with: {'; '.join(each.changes)}" for each in report.suggestions]
        step = Step("pool", f"match's verdict is `{report.verdict}`", tuple(map(Evidence, others + changes)))
        if report.verdict in ("never", "claim-refused"):
            advice = "Change the route or the slots; `shunter match --pool` on the copy shows each clause."
            return Verdict(
                Cause.POOL_NO_MATCH, f"is idle in the pool, and will not start: {first}", advice, (step,)
            )
        advice = "Wait for the negotiator; `condor_userprio` shows who is ahead."
        return Verdict(Cause.POOL_BUSY, f"is idle in the pool: {first}", advice, (step,))


def _verdict_of_slurm(job: SlurmJob) -> Verdict:
    if job.state != "PENDING":
        cause = Cause.RUNNING if job.ending() is None else Cause.NOT_YET
        return Verdict(cause, f"is {job.state} in Slurm, which the queue does not show yet")
    known = (entry for pattern, entry in _REASONS.items() if re.fullmatch(pattern, job.reason))
    meaning, advice = next(known, _OTHER_REASON)
    text = f"is pending in Slurm for the reason {job.reason}{meaning and f': {meaning}'}"
    return Verdict(Cause.BATCH_PENDING, text, advice.replace("ID", job.id))
