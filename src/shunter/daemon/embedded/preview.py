"""What the routes will make of new jobs' requests, told once for all jobs that fare alike."""

from collections import Counter
from collections.abc import Iterator

from shunter.batch.slurm import slurm_destination, slurm_request
from shunter.classad.ad import Ad
from shunter.classad.evaluation import EvaluationError, evaluate_attribute
from shunter.classad.printer import format_value
from shunter.classad.values import ERROR, UNDEFINED, Value
from shunter.daemon.job import IDLE, constant
from shunter.routing.router import Router

_REQUESTS = ("RequestCpus", "RequestMemory", "RequestGPUs", "BatchQueue", "BatchRuntime", "BatchProject")
_KEYS = [name.lower() for name in _REQUESTS]
# The attributes by which a stock CE is asked for these.
_STOCK_NAMES = {"RequestCpus": "xcount", "RequestMemory": "maxMemory", "BatchRuntime": "maxWallTime"}

# A message and its remedy.
Remark = tuple[str, str]


class Preview:
    def __init__(self, router: Router) -> None:
        self._router = router
        self._known: dict[tuple[str | None, ...], list[Remark]] = {}
        self.remarks: Counter[Remark] = Counter()

    def inspect(self, job: Ad) -> None:
        outcome = self._router.route(Ad(job.lines | {"jobstatus": f"JobStatus = {IDLE}"}))
        if outcome.ad is None or outcome.route is None:
            self.remarks[f"no route will take the job: {outcome.reason}", "`shunter explain` says more"] += 1
            return
        key = outcome.route.name, *map(job.lines.get, _KEYS), *map(outcome.ad.lines.get, _KEYS)
        if key not in self._known:
            self._known[key] = list(self._changes(job, outcome.ad, outcome.route.name))
        for remark in self._known[key]:
            self.remarks[remark] += 1

    def _changes(self, job: Ad, routed: Ad, route: str) -> Iterator[Remark]:
        context = self._router.context
        for name in _REQUESTS:
            # An expression is the default that submit supplies, not a request.
            asked, given = constant(job, name), self._value(routed, name)
            if asked is not None and asked is not UNDEFINED and asked != given:
                change = f"from {format_value(asked)} to {format_value(given)}"
                stock = _STOCK_NAMES.get(name)
                help = f"the CE's stock transforms go by `+{stock}`" if stock and stock not in job else ""
                yield f"route {route} changes {name} {change}", help
        if slurm_destination(routed, context):
            for loss in slurm_request(routed, context, round_up=True).losses:
                yield f"on route {route}, {loss.reason}", loss.help

    def _value(self, ad: Ad, name: str) -> Value:
        try:
            return evaluate_attribute(ad, name, None, self._router.context)
        except EvaluationError:
            return ERROR
