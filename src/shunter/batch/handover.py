"""The ad that HTCondor's grid manager hands to its batch adaptor, the blahp, and how that reads it."""

import math
import re

from shunter.batch.request import Loss, LossKind
from shunter.classad.ad import Ad, line_name, renamed
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import attribute_or_error, evaluate_or_error
from shunter.classad.syntax.nodes import Node
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import AdValue, ListValue, Special, Value, type_name, wrap32
from shunter.text import clipped

REMOTE = "remote_"
# Evaluated in the job and passed on under the same name.
_EVALUATED = (
    "BatchExtraSubmitArgs",
    "BatchProject",
    "BatchRuntime",
    "GPUModel",
    "GPUNumber",
    "HostNumber",
    "MICNumber",
    "NodeNumber",
    "RequestMemory",
    "SMPGranularity",
    "WholeNodes",
)
_MAX_SHOWN = 60


def shown(value: Value) -> str:
    return clipped(format_value(value, old=True), _MAX_SHOWN)


class Handover:
    """Reads the passed attributes with the adaptor's strictness, and notes in `losses` what that costs.

    With `round_up`, a number is instead rounded up to a whole one, and never wraps.
    """

    def __init__(self, job: Ad, context: Context, round_up: bool) -> None:
        self.job = job
        self.round_up = round_up
        self.losses: list[Loss] = []
        self._context = context
        self._passed = Ad()
        self._sources: dict[str, str] = {}
        for name in _EVALUATED:
            if name in job:
                self._pass(name, name, self.job_value(name))
        self._pass_queue()
        self._pass_gpus()
        self._pass_remote_attributes()

    def job_value(self, name: str) -> Value:
        return self._evaluate(self.job, name)

    def job_expression(self, node: Node) -> Value:
        return evaluate_or_error(compile_expression(node), self.job, None, self._context)

    def source(self, name: str) -> str:
        """The job attribute behind a passed one."""
        return self._sources[name.lower()]

    def lose(self, attribute: str, kind: LossKind, reason: str, help: str) -> None:
        self.losses.append(Loss(self.job.spelling(attribute), kind, reason, help))

    def integer(self, name: str) -> int | None:
        value = self._evaluate(self._passed, name)
        if type(value) is int:
            return self._wrapped(self.source(name), value)
        if type(value) is not float or not math.isfinite(value):
            self._refuse(name, value, "an integer")
        elif self.round_up:
            return _rounded_up(value)
        else:
            source = self.source(name)
            reason = f"{source} is {shown(value)}, a real number, and only an integer reaches Slurm"
            self.lose(source, "fraction", reason, "make it whole with `int()`, `round()` or `ceiling()`")
        return None

    def string(self, name: str) -> str:
        value = self._evaluate(self._passed, name)
        if type(value) is str:
            return value
        self._refuse(name, value, "a string")
        return ""

    def word(self, name: str) -> str:
        """A string that the adaptor puts on a command line."""
        text = self.string(name)
        if not re.fullmatch(r"[\w.,:@+/=-]*", text):
            reason = (
                f"{self.source(name)} is {shown(text)}, and spaces or shell characters do not arrive intact"
            )
            self.lose(self.source(name), "unquoted", reason, "use a plain name")
        return text

    def flag(self, name: str) -> bool:
        value = self._evaluate(self._passed, name)
        if type(value) is not bool:
            self._refuse(name, value, "true or false")
        return value is True

    def _evaluate(self, ad: Ad, name: str) -> Value:
        return attribute_or_error(ad, name, None, self._context)

    def _pass(self, name: str, source: str, value: Value) -> None:
        if isinstance(value, ListValue | AdValue):
            self._refuse_value(source, value, "a number or a string")
        else:
            self._passed.set(name, value)
            self._sources[name.lower()] = self.job.spelling(source)

    def _pass_queue(self) -> None:
        queue = self.job_value("BatchQueue")
        if type(queue) is not str:
            self._refuse_value("BatchQueue", queue, "a string")
        elif queue:
            self._pass("Queue", "BatchQueue", queue)

    def _pass_gpus(self) -> None:
        gpus = self.job_value("RequestGPUs")
        if not isinstance(gpus, int | float) or not math.isfinite(gpus):
            self._refuse_value("RequestGPUs", gpus, "a number")
            return
        count = _rounded_up(gpus) if self.round_up else int(gpus)
        if count < gpus and not self.round_up:
            reason = f"RequestGPUs is {shown(gpus)}, which is cut down to {count}"
            self.lose("RequestGPUs", "fraction", reason, "make it whole with `ceiling()`")
        if (count := self._wrapped("RequestGPUs", count)) > 0:
            self._override("GPUNumber", "RequestGPUs", count)
            self._pass("GPUNumber", "RequestGPUs", count)

    def _pass_remote_attributes(self) -> None:
        """`remote_X` replaces X unevaluated, so it sees only what is passed along with it."""
        earlier = self._passed.copy()
        remote = [line for key, line in self.job.lines.items() if key.startswith(REMOTE) and key != REMOTE]
        for line in remote:
            name = line_name(line)[len(REMOTE) :]
            self._passed.lines[name.lower()] = renamed(line, name)
        for source in map(line_name, remote):
            name = source[len(REMOTE) :]
            if name in earlier:
                self._override(name, source, self._evaluate(self._passed, name), earlier)
            self._sources[name.lower()] = source

    def _override(self, name: str, winner: str, value: Value, earlier: Ad | None = None) -> None:
        before = self._evaluate(self._passed if earlier is None else earlier, name)
        if type(before) is not Special and before != "" and before != value:
            loser = self.source(name)
            reason = f"{loser} is {shown(before)}, but {winner}, which is {shown(value)}, replaces it"
            self.lose(loser, "overridden", reason, f"set {winner}, or whatever it is made from")

    def _wrapped(self, source: str, number: int) -> int:
        wrapped = number if self.round_up else wrap32(number)
        if wrapped != number:
            reason = f"{source} is {number}, which wraps at 32 bits to {wrapped}"
            self.lose(
                source, "overflow", reason, "check the unit: memory is in megabytes and time in seconds"
            )
        return wrapped

    def _refuse(self, name: str, value: Value, wanted: str) -> None:
        if name in self._passed:
            self._refuse_value(self.source(name), value, wanted)

    def _refuse_value(self, source: str, value: Value, wanted: str) -> None:
        if self.job.text(source) in (None, "undefined"):
            return
        if type(value) is not Special:
            reason = (
                f"{source} is {shown(value)}, of type {type_name(value)}, and only {wanted} reaches Slurm"
            )
            self.lose(source, "wrong-type", reason, f"make it {wanted}")
        elif source.lower().startswith(REMOTE):
            reason = f"{source} is passed on unevaluated, and is {shown(value)} without the job's attributes"
            self.lose(source, "no-value", reason, "give it a value with `EVALSET`")
        else:
            self.lose(source, "no-value", f"{source} evaluates to {shown(value)}", f"make it {wanted}")


def _rounded_up(number: float) -> int:
    # What lies beyond the sixth place is the error of binary arithmetic: 6000 * 1.1 is 6600.000000000001.
    return math.ceil(round(number, 6))
