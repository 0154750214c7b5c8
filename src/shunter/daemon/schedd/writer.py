"""Write changes to one or two schedds, so that a crash at any moment neither loses nor doubles a job.

This runs in the client process. The daemon sends a *plan* for each job (see `plans`), and the steps of
all the plans are taken in a fixed order. The first step that fails ends its plan.

**One schedd.** A job is claimed, copied and linked in one transaction, so it is routed wholly or not at all.

**Two schedds** share no transaction. Each step is on disk before the next begins, and the order is such that
the life-cycle table finds its way on from wherever a crash stopped:

    after        the source shows    the target has    the next router
    the claim    a claim             no copy           gives the job back, and routes it again
    the copy     a claim             the copy          links them
    the link     a claim and a link  the copy          follows the copy

A copy is therefore never made without a claim. Likewise it is removed before its source is let go, and
released only after its source has been completed. A copy that outlives its claim is discarded as a stray.

**Stale plans.** The daemon decides from the queue log, which may lag. So each write first compares some
attributes with what the daemon saw. A schedd serves nobody else while a client is connected, so they still
hold at the commit.

**One new job to a transaction.** At a commit the schedd edits new jobs: it adds CondorVersion, and moves the
paths of a spooled job. It can edit only the last cluster made, and applies one job's spooling to all. Only
the last of these transactions waits for the disk, which also puts the others in the queue log. A client that
is killed before then leaves copies that the log does not show yet; `settle` brings them out.
"""

from collections.abc import Sequence
from contextlib import suppress

from shunter.daemon.schedd.library import RefusalError, Schedd, Session, htcondor2
from shunter.daemon.workers.child import Message

# A plan, and the record of one of its steps.
_Step = tuple[Message, Message]

_REMOVED = "3"
_REMOVE_REASON = "JobRouter aborted job"


def apply(source: list[str], target: list[str], plans: list[Message]) -> Message:
    """Write a batch of plans from `plans.Planner` to the source and target schedds.

    The reply's `results` has a dict for each plan, with `created`, `stale` or `rejected`, or empty for any
    other success.
    """
    first, second = Schedd(*source), Schedd(*target)
    for plan in plans:
        plan["result"] = {}

    def steps(name: str) -> list[_Step]:
        return [(plan, plan[name]) for plan in plans if name in plan and not _has_failed(plan)]

    _confirm_absent(first, steps("absent_source"))
    _confirm_absent(second, steps("absent_copy"))
    _remove(second, steps("remove"))
    if first == second:
        _write(first, [(plan, edit | plan.get("create", {})) for plan, edit in steps("edit")])
    else:
        if steps("create"):
            # Claim no job for a schedd that is down.
            check_access(target)
        _write(first, steps("edit"))
        _write(second, steps("create"))
        _write(first, [(plan, _link(plan)) for plan, _ in steps("create")])
    # Once a source has been changed, its plan has succeeded. A copy that stays behind is a stray.
    remaining = [plan for plan, _ in steps("edit_copies")]
    _write(second, [({} if "edit" in p else p, edit) for p in remaining for edit in p["edit_copies"]])
    return {"results": [plan["result"] for plan in plans]}


def check_access(schedd: list[str], user: str = "") -> Message:
    """Authenticate for writing and, if a user is given, act as that user. Changes nothing."""
    with Schedd(*schedd).connect() as session:
        session.act_as(user)
    return {}


def settle(schedd: list[str], copies: str) -> Message:
    """Wait until the schedd's queue log shows every commit sent so far, even by a client that has died.

    `copies` is a constraint that selects the jobs that this router has made.
    """
    located = Schedd(*schedd)
    # Connections are served in turn, so earlier ones have ended once this one is accepted.
    check_access(schedd)
    # A site may deny the router queries. Its schedd still writes the log by itself within seconds.
    with suppress(htcondor2.HTCondorException):
        for copy in located.api().query(copies, ["ClusterId", "ProcId"], limit=1):
            with located.connect() as session:
                _flush(session, f"{copy['ClusterId']}.{copy['ProcId']}", "")
    return {}


def _has_failed(plan: Message) -> bool:
    return "stale" in plan["result"] or "rejected" in plan["result"]


def _link(plan: Message) -> Message:
    edit = plan["edit"]
    return {"job": edit["job"], "user": edit["user"], "set": f'RoutedToJobId = "{plan["result"]["created"]}"'}


def _is_as_expected(session: Session, record: Message) -> bool:
    expected = record.get("expect", {})
    return all((session.get(record["job"], name) or "undefined") == expected[name] for name in expected)


def _confirm_absent(schedd: Schedd, steps: Sequence[_Step]) -> None:
    """Reject the plans that rest on a job being gone, if the schedd still has it."""
    if steps:
        with schedd.connect() as session:
            for plan, probe in steps:
                if _is_as_expected(session, probe):
                    plan["result"] = {"rejected": f"{probe['job']} exists, but not in {probe['log']}"}


def _remove(schedd: Schedd, steps: Sequence[_Step]) -> None:
    """Remove copies as condor_rm does. One that is gone, or removed already, counts as removed."""
    if not (copies := [copy for _, record in steps for copy in record["jobs"]]):
        return
    problem = "the schedd declined"
    try:
        # The bindings ignore a reason that does not come with a code.
        totals = schedd.api().act(htcondor2.JobAction.Remove, copies, (_REMOVE_REASON, 0))
        if totals and totals["TotalSuccess"] == len(copies):
            return
    except htcondor2.HTCondorException as error:
        problem = str(error)
    with schedd.connect() as session:
        for plan, record in steps:
            for copy in record["jobs"]:
                if session.get(copy, "JobStatus") not in (None, _REMOVED):
                    plan["result"] = {"rejected": f"cannot remove {copy}: {problem}"}


def _write(schedd: Schedd, steps: Sequence[_Step]) -> None:
    """Write records over one connection: each new job in its own transaction, then all plain edits in one."""
    if not steps:
        return
    creations = [step for step in steps if "creator" in step[1]]
    edits = [step for step in steps if "creator" not in step[1]]
    with schedd.connect() as session:
        unflushed = None
        for step in creations:
            durable = step is creations[-1]
            if _commit(session, [step], durable):
                unflushed = None if durable else step
        if unflushed:
            plan, record = unflushed
            _flush(session, plan["result"]["created"], record["creator"])
        if edits:
            _commit(session, edits, durable=True)


def _commit(session: Session, steps: Sequence[_Step], durable: bool) -> bool:
    """Write records in one transaction, leaving out the stale and the refused. Says if it wrote them all."""
    session.begin()
    try:
        results = [_write_record(session, record) for _, record in steps]
        session.commit(durable=durable)
    except RefusalError as refusal:
        session.abort()
        # The schedd does not say which job it objects to, so bisect.
        if half := len(steps) // 2:
            _commit(session, steps[:half], durable)
            _commit(session, steps[half:], durable)
        else:
            steps[0][0]["result"] = {"rejected": f"the schedd refused it: {refusal}"}
        return False
    for (plan, _), result in zip(steps, results, strict=True):
        if result:
            plan["result"] = result
    return not any("stale" in result for result in results)


def _write_record(session: Session, record: Message) -> Message:
    if not _is_as_expected(session, record):
        return {"stale": True}
    result: Message = {}
    if creator := record.get("creator"):
        session.act_as(creator)
        cluster, proc = session.create()
        result["created"] = f"{cluster}.{proc}"
        session.set(f"{cluster}.-1", f"ClusterId = {cluster}\n{record['cluster']}")
        session.set(result["created"], f"ProcId = {proc}\n{record['proc']}")
    if job := record.get("job"):
        session.act_as(record["user"])
        for name in record.get("delete", ()):
            session.delete(job, name)
        if record.get("set"):
            session.set(job, record["set"])
        if creator:
            session.set(job, f'RoutedToJobId = "{result["created"]}"')
            # The schedd stamps a new job with the user at the commit.
            session.act_as(creator)
        if record.get("destroy"):
            session.destroy(job)
    return result


def _flush(session: Session, job: str, user: str) -> None:
    """Have the schedd write its log to disk. An empty commit would not, so this one has a harmless edit."""
    session.begin()
    # If the job has left the queue meanwhile, the schedd has written its log for that.
    with suppress(RefusalError):
        session.act_as(user)
        session.delete(job, "NoSuchAttribute")
        session.commit()
    session.abort()
