"""The `#SBATCH` lines of many routed jobs, fast.

Few jobs agree on all that Slurm is asked for, but each part of the request, such as the memory or the
partition, takes few values. So each part is worked out from just its own attributes, and remembered.
"""

from collections.abc import Callable
from typing import TypeVar

from shunter.batch.handover import REMOTE
from shunter.batch.request import Directive
from shunter.batch.slurm import slurm_destination, slurm_request
from shunter.cache import Cache
from shunter.classad.ad import Ad, line_name, line_node
from shunter.classad.eval.context import DEFAULT, Context
from shunter.classad.syntax.nodes import Literal

T = TypeVar("T")
Directives = tuple[Directive, ...]
_Lines = tuple[str | None, ...]

DESTINATION = ("gridresource", "jobuniverse")
_PARTS = (
    "batchproject",
    "batchruntime",
    "requestmemory",
    "batchqueue queue",
    "nodenumber smpgranularity hostnumber wholenodes",
    "requestgpus gpunumber gpumodel micnumber",
    "cerequirements walltime",
    "batchextrasubmitargs",
)
_KEYS = [tuple(prefix + name for name in part.split() for prefix in ("", REMOTE)) for part in _PARTS]
_CACHE_BYTES = 2 << 20


def directives_of(job: Ad, context: Context) -> Directives | None:
    """As `slurm_request` gives them, or None unless the job goes to Slurm."""
    get = job.lines.get
    is_slurm = _destinations[get("gridresource"), get("jobuniverse")]
    if not (slurm_destination(job, context) is not None if is_slurm is None else is_slurm):
        return None
    found: Directives = ()
    for keys in _KEYS:
        part = _parts[(*filter(None, map(get, keys)),)]
        if part is None:
            return _all_of(job, context)
        found += part
    return found


def _all_of(job: Ad, context: Context = DEFAULT) -> Directives:
    request = slurm_request(job, context)
    return request.all_directives


def _alone(lines: _Lines) -> Ad | None:
    """An ad of just these lines; None if one is an expression, which may read any other attribute."""
    present = [line for line in lines if line]
    if any(type(line_node(line)) is not Literal for line in present):
        return None
    return Ad({line_name(line).lower(): line for line in present})


def _remembered(compute: Callable[[Ad], T]) -> Cache[_Lines, T | None]:
    return Cache(
        lambda lines: None if (ad := _alone(lines)) is None else compute(ad),
        lambda lines: 2 * sum(map(len, filter(None, lines))),
        _CACHE_BYTES,
    )


_destinations = _remembered(lambda ad: slurm_destination(ad) is not None)
_parts = _remembered(_all_of)
