"""Build the arguments and scripts for Slurm's commands, and parse their output."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from shunter.batch.request import SlurmRequest
from shunter.daemon.runners.launch import Launch
from shunter.daemon.runners.runner import (
    BATCH_SYSTEM,
    CANNOT_EXECUTE,
    Exited,
    Failed,
    UnrunnableError,
    outcome_unknown,
)

SQUEUE = [
    "squeue",
    "--me",
    "--all",
    "--noheader",
    "--states=all",
    "--Format=JobID:|,Name:|,State:|,exit_code:|,StartTime:|,EndTime:|,NodeList:|,PriorityLong:|,Reason:",
]
SACCT = [
    "sacct",
    "--noheader",
    "--allocations",
    "--parsable2",
    "--format=JobIDRaw,JobName,State,ExitCode,Start,End,NodeList,Priority,Reason",
]
# Slurm's commands exit with 1 for any failure, so only their text tells one from another.
NO_ACCOUNTING = "accounting storage is disabled"
# Options that ask for resources. Others could redirect output, start more jobs or lift the first hold.
_EXTRA_OPTIONS = """
    -A --account -C --constraint -c --cpus-per-task --cpus-per-gpu --comment --exclusive -x --exclude
    -G --gpus --gpus-per-node --gpus-per-task --gres --gres-flags --hint -L --licenses --mail-type --mail-user
    --mem --mem-per-cpu --mem-per-gpu --mincpus --nice -w --nodelist -N --nodes -n --ntasks --ntasks-per-core
    --ntasks-per-node -s --oversubscribe -p --partition --prefer -q --qos --reservation --signal
    --threads-per-core -t --time --time-min --tmp --wckey
"""
_FLAGS = ("--exclusive", "--nice", "-s", "--oversubscribe")
_TRANSIENT = re.compile(
    "timed out|unable to contact|temporarily|zero bytes|try again|connection|authentication|standby"
    "|MaxJobCount|rate limit|retry later|SLURMCTLD_COMMUNICATIONS_BACKOFF",
    re.IGNORECASE,
)
_TOO_MANY_QUEUED = re.compile(r"error: (?:QOS|Assoc)\w*SubmitJob")
# No program dies of these. The script raises the first if it cannot start the job, and Slurm the second.
_CANNOT_START, _LAUNCH_FAILURE = 63, 53
_ENDED = ("COMPLETED", "FAILED")
_ENDED_BY_SLURM = {
    "BOOT_FAIL": "its node did not boot",
    "CANCELLED": "it was cancelled",
    "DEADLINE": "it missed its deadline",
    "NODE_FAIL": "its node failed",
    "OUT_OF_MEMORY": "it ran out of memory",
    "PREEMPTED": "it was preempted",
    "TIMEOUT": "it reached its time limit",
}


class SlurmJob(NamedTuple):
    """A job as squeue or sacct lists it. `code` is the exit code, or minus the signal.

    `state`, `priority` and `reason` are in Slurm's own words, such as "PENDING", "0" and "JobHeldUser".
    """

    id: str
    name: str
    state: str
    code: int
    start: int
    end: int
    nodes: str
    priority: str
    reason: str

    @property
    def is_held(self) -> bool:
        """Whether the job is on hold, other than by an administrator.

        A hold shows as priority 0, whatever else the job waits for.
        """
        return self.state == "PENDING" and self.priority == "0" and self.reason != "JobHeldAdmin"

    @property
    def is_impossible(self) -> bool:
        """Whether the job is pending because no node or partition can meet its requests.

        For a held job, Slurm checks that only at its release.
        """
        return self.state == "PENDING" and self.reason in ("BadConstraints", "PartitionConfig")

    @property
    def has_started(self) -> bool:
        """Whether the job's own program has started."""
        if self.state in _ENDED:
            return self.code not in (-_CANNOT_START, -_LAUNCH_FAILURE)
        return self.state in ("RUNNING", "SUSPENDED", "STOPPED", "TIMEOUT", "OUT_OF_MEMORY")

    def ending(self) -> Exited | Failed | None:
        """The report of the job's end, or None if it has not ended."""
        if cause := _ENDED_BY_SLURM.get(self.state):
            return Failed(f"Slurm ended job {self.id}: {cause} ({self.state})")
        if self.state not in _ENDED:
            return None
        if self.state == "FAILED" and not self.code:
            return outcome_unknown(f"Slurm says that job {self.id} failed, but gives no exit code")
        if not self.has_started:
            problem = f"Slurm job {self.id} could not start on {self.nodes}"
            return Failed(f"{problem}: are its program, folder and files there?", CANNOT_EXECUTE)
        return Exited(self.code, self.end)


def parse_jobs(output: str) -> Iterator[SlurmJob]:
    """Parse the output of the `SQUEUE` or `SACCT` command into jobs, skipping lines of any other form."""
    for line in output.split("\n"):
        fields = [field.strip() for field in line.split("|", 8)]
        if len(fields) == 9 and fields[0].isdecimal() and (code := _exit_code(fields[3])) is not None:
            start, end = (int(time) if time.isdecimal() else 0 for time in fields[4:6])
            # sacct says `CANCELLED by 1000`.
            yield SlurmJob(fields[0], fields[1], fields[2].partition(" ")[0], code, start, end, *fields[6:])


def _exit_code(text: str) -> int | None:
    """`code:signal`, or the wait status that older versions of squeue print."""
    if not (found := re.fullmatch(r"(\d+)(?::(\d+))?", text)):
        return None
    first = int(found[1])
    code, signal = (first, int(found[2])) if found[2] else (first >> 8 & 0xFF, first & 0x7F)
    return -signal or code


def is_transient(complaint: str) -> bool:
    """Whether sbatch's error text shows a temporary failure, so that the same job may be accepted later.

    Earlier lines of the text may quote the job, so the last message is the one that is trusted.
    """
    return bool(_TRANSIENT.search(complaint.rpartition("sbatch: ")[2]) or _TOO_MANY_QUEUED.search(complaint))


def sbatch_command(name: str, request: SlurmRequest) -> list[str]:
    """The command that submits a job on hold.

    It names no output files: the script opens them, since Slurm would expand `%` and backslashes in a name.
    """
    if cluster := request.value("-M"):
        raise UnrunnableError(f"the embedded queue cannot reach another cluster, `{cluster}`", BATCH_SYSTEM)
    return [
        "sbatch",
        *(directive.argument for directive in request.directives),
        *(word for line in request.extra for word in _extra_words(line.value)),
        f"--job-name={name}",
        *("--hold", "--no-requeue", "--parsable", "--output=/dev/null", "--error=/dev/null"),
    ]


def _extra_words(line: str) -> Iterator[str]:
    """The arguments in BatchExtraSubmitArgs, with each option and its value joined into one word."""
    allowed = _EXTRA_OPTIONS.split()
    try:
        words = iter(shlex.split(line))
    except ValueError:
        raise UnrunnableError("the quotes in `BatchExtraSubmitArgs` do not pair up", BATCH_SYSTEM) from None
    for word in words:
        option = word.partition("=")[0] if word.startswith("--") else word[:2]
        if option not in allowed or (option == "-s" and word != option):
            problem = f"`BatchExtraSubmitArgs` has `{word}`, which is not a request for resources"
            raise UnrunnableError(problem, BATCH_SYSTEM)
        if word != option or option in _FLAGS:
            yield word
        elif value := next(words, ""):
            yield f"{option}={value}" if option.startswith("--") else option + value
        else:
            raise UnrunnableError(f"`{option}` in `BatchExtraSubmitArgs` has no value", BATCH_SYSTEM)


def batch_script(launch: Launch) -> str:
    """The script that starts a job. The job replaces the shell, so Slurm sees its own exit status."""
    program = launch.command[0]
    words = [f"{name}={value}" for name, value in launch.environment.items()]
    # env would take a program with `=` in its name for one more variable.
    words += ["/usr/bin/nice", "-n0"] if "=" in program else []
    output, error = _quoted(launch.output), _quoted(launch.error)
    steps = [f"cd {_quoted(launch.folder)}", f"true >{output} 2>{error}"]
    steps.append(f"command exec <{_quoted(launch.input)} >>{output} 2>>{error}")
    if launch.scratch:
        steps += [" ".join(map(_quoted, command)) for command in [*launch.staging, ["cd", launch.scratch]]]
    return f"""#!/bin/sh
newline='
'
{" && ".join(steps)} &&
    test -x {_quoted(program)} || {{ kill -{_CANNOT_START} $$; exit 1; }}
exec /usr/bin/env -- {" ".join(map(_quoted, words + launch.command))}
"""


def _quoted(text: str) -> str:
    """Quote text for the shell so that it starts no line, where Slurm might take it for a directive."""
    return shlex.quote(text).replace("\n", "'\"$newline\"'")
