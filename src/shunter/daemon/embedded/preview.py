"""Tell a submitter where the routes will change a job's requests, or will not take it."""

from collections import Counter
from collections.abc import Iterator

from shunter.batch.slurm import slurm_destination, slurm_request
from shunter.classad.ad import Ad
from shunter.classad.eval.evaluation import attribute_or_error
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import UNDEFINED
from shunter.daemon.job import IDLE
from shunter.routing.router import Router

_REQUESTS = ("RequestCpus", "RequestMemory", "RequestGPUs", "BatchQueue", "BatchRuntime", "BatchProject")
_KEYS = [name.lower() for name in _REQUESTS]
_MOST_KNOWN = 10_000
# The attributes by which a stock CE is asked for these.
_STOCK_NAMES = {"RequestCpus": "xcount", "RequestMemory": "maxMemory", "BatchRuntime": "maxWallTime"}

# A message and its remedy.
Remark = tuple[str, str]


class Preview:
    """Routes jobs on trial as they are submitted, to collect remarks on what routing will change in them.

    `remarks` counts the jobs to which each remark applies.
    """

    def __init__(self, router: Router) -> None:
        self._router = router
        router.refuses_unknown_values = False
        self.config = router.config
        self._known: dict[tuple[str | None, ...], list[Remark]] = {}
        self.remarks: Counter[Remark] = Counter()

    def inspect(self, job: Ad) -> None:
        """Route a new job, without keeping the result, and count its remarks."""
        if self._router.hooks.of(job).translate:
            # Its result cannot be known without running it, and it may have side effects.
            return
        outcome = self._router.route(job | Ad.of({"JobStatus": IDLE}))
        if outcome.ad is None or outcome.route is None:
            self.remarks[f"no route will take the job: {outcome.reason}", "`shunter explain` says more"] += 1
            return
        self.compare(job, outcome.ad, outcome.route.name)

    def compare(self, job: Ad, routed: Ad, route: str) -> list[Remark]:
        """Compare a job's resource requests with its routed ad's, and count a remark for each change.

        Returns the remarks, each a message and its remedy, that no earlier job had.
        """
        key = route, *job.signature(_KEYS), *routed.signature(_KEYS)
        if key not in self._known:
            if len(self._known) == _MOST_KNOWN:
                self._known.clear()
            self._known[key] = list(self._changes(job, routed, route))
        for remark in self._known[key]:
            self.remarks[remark] += 1
        return [remark for remark in self._known[key] if self.remarks[remark] == 1]

    def _changes(self, job: Ad, routed: Ad, route: str) -> Iterator[Remark]:
        context = self._router.context
        for name in _REQUESTS:
            asked, given = job.literal(name), attribute_or_error(routed, name, None, context)
            # What submit supplies unasked is no request.
            is_default = asked is UNDEFINED or (
                name == "RequestMemory" and str(asked) == self._router.config.get("JOB_DEFAULT_REQUESTMEMORY")
            )
            if asked is not None and not is_default and asked != given:
                change = f"from {format_value(asked)} to {format_value(given)}"
                stock = _STOCK_NAMES.get(name)
                help = f"the CE's stock transforms go by `+{stock}`" if stock and stock not in job else ""
                yield f"route {route} changes {name} {change}", help
        if slurm_destination(routed, context):
            for loss in slurm_request(routed, context, round_up=True).losses:
                yield f"on route {route}, {loss.reason}", loss.help
