"""The child process that talks to HTCondor's daemons. A crash in the library takes only this process down."""

import os
import sys
from collections import defaultdict
from typing import Any

import classad2
import htcondor2

from shunter.daemon.job import id_order
from shunter.daemon.schedd import library
from shunter.daemon.schedd.library import FullError, LostError, RefusalError, Transaction
from shunter.daemon.workers.child import Message, answer, dispatching


def write(schedd: list[str], records: list[Message]) -> Message:
    """One transaction for each user. Each result is empty, or has `created`, `stale` or `refused`."""
    location = library.locate(*schedd)
    by_user: defaultdict[tuple[str, str], list[Message]] = defaultdict(list)
    for record in records:
        by_user[record["user"], record.get("creator", "")].append(record)
    for group in by_user.values():
        _write_all(location, group)
    return {"results": [record["result"] for record in records]}


def _write_all(location: Any, records: list[Message]) -> None:
    try:
        with library.transaction(location) as transaction:
            _write(transaction, records)
    except FullError as refusal:
        fitting = [record for record in records if "created" in record["result"]]
        for record in records:
            record["result"] = record["result"] or {"refused": str(refusal)}
        if fitting:
            _write_all(location, fitting)
    except RefusalError as refusal:
        # The schedd does not say which job it objects to, so halve until it is alone.
        if half := len(records) // 2:
            _write_all(location, records[:half])
            _write_all(location, records[half:])
        else:
            records[0]["result"] = {"refused": str(refusal)}


def _write(transaction: Transaction, records: list[Message]) -> None:
    """The schedd does nothing else meanwhile, so what is expected here still holds at the commit."""
    user, creator = records[0]["user"], records[0].get("creator")
    transaction.act_as(user)
    for record in records:
        record["result"] = {} if _is_as_expected(transaction, record) else {"stale": True}
    current = [record for record in records if not record["result"]]
    if creator:
        transaction.act_as(creator)
        for record in current:
            record["result"] = {"created": _create(transaction, record)}
        transaction.act_as(user)
    for record in current:
        if "job" in record:
            _edit(transaction, record)
    # The schedd stamps new jobs with the user of the moment.
    transaction.act_as(creator or user)
    transaction.commit()


def _is_as_expected(transaction: Transaction, record: Message) -> bool:
    expected = record.get("expect", {})
    return all(
        (transaction.get(id_order(record["job"]), name) or "undefined") == expected[name] for name in expected
    )


def _create(transaction: Transaction, record: Message) -> str:
    cluster, proc = transaction.create()
    transaction.set((cluster, -1), f"ClusterId = {cluster}\n{record['cluster']}")
    transaction.set((cluster, proc), f"ProcId = {proc}\n{record['proc']}")
    return f"{cluster}.{proc}"


def _edit(transaction: Transaction, record: Message) -> None:
    job = id_order(record["job"])
    for name in record.get("delete", ()):
        transaction.delete(job, name)
    if record.get("set"):
        transaction.set(job, record["set"])
    if created := record["result"].get("created"):
        transaction.set(job, f'RoutedToJobId = "{created}"')
    if record.get("destroy"):
        transaction.destroy(job)


def drain(schedd: list[str]) -> Message:
    """Return once the schedd has dealt with every earlier transaction, whoever began it."""
    library.greet(library.locate(*schedd))
    return {}


def remove(schedd: list[str], jobs: list[str], reason: str) -> Message:
    htcondor2.Schedd(library.locate(*schedd)).act(htcondor2.JobAction.Remove, jobs, reason)
    return {}


def reschedule(schedd: list[str]) -> Message:
    htcondor2.Schedd(library.locate(*schedd)).reschedule()
    return {}


def keep_alive(timeout: int) -> Message:
    htcondor2.send_alive(pid=os.getppid(), timeout=timeout)
    return {}


def advertise(ad: str, command: str) -> Message:
    htcondor2.Collector().advertise([classad2.parseOne(ad, classad2.ParserType.Old)], command)
    return {}


def log_globally(entries: list[tuple[str, list[str]]]) -> Message:
    """Write to EVENT_LOG. The ads must name no log of their own."""
    for ad, events in entries:
        library.write_user_log(ad, events)
    return {}


if __name__ == "__main__":
    library.configure()
    library.act_as_condor(*map(int, sys.argv[2:]))
    operations = write, drain, remove, reschedule, keep_alive, advertise, log_globally
    answer(dispatching(operations, (LostError, RefusalError, htcondor2.HTCondorException)))
