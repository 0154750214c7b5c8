"""Model the attributes that HTCondor's grid manager passes to its batch adaptor, the blahp."""

import math
import re
from collections.abc import Iterable

from shunter.batch.request import Loss, LossKind
from shunter.classad.ad import Ad, AdView, line_literal, renamed
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import attribute_or_error, evaluate_or_error
from shunter.classad.syntax.nodes import Node
from shunter.classad.syntax.printer import format_value
from shunter.classad.values import AdValue, ListValue, Special, Value, type_name, wrap32
from shunter.classad.views import derived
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
# The job's attributes that the blahp's are made from, where the names differ. The later one wins.
_MADE_FROM = {"Queue": ("BatchQueue",), "GPUNumber": ("GPUNumber", "RequestGPUs")}
_ALL_SOURCES = (*_EVALUATED, "BatchQueue", "RequestGPUs")
_MAX_SHOWN = 60


def shown(value: Value) -> str:
    """Format a ClassAd value for a message, shortening it if it is long."""
    return clipped(format_value(value, old=True), _MAX_SHOWN)


class Handover:
    """The job attributes that HTCondor passes to its batch adaptor, the blahp.

    The getters are as strict about types as the blahp is, and record in `losses` any value that is dropped or
    altered. With `round_up`, a fraction is rounded up instead of dropped, and integers do not overflow 32
    bits.

    A getter reads no more of the job than it needs, so `losses` is complete only after `pass_all`.
    """

    def __init__(self, job: AdView, context: Context, round_up: bool) -> None:
        self.job = job
        self.round_up = round_up
        self.losses: list[Loss] = []
        self._context = context
        self._evaluated = Ad()
        self._sources: dict[str, str] = {}
        self._pending = set(_ALL_SOURCES)
        self._passed = derived(self._evaluated, self._passed_line)

    def pass_all(self) -> None:
        """Pass every attribute on, and record those that a `remote_` attribute replaces."""
        self._pass_pending(_ALL_SOURCES)
        for name in self._evaluated:
            if REMOTE + name in self.job:
                self._note_override(name, self.source(name), self._evaluate(self._passed, name))

    def job_value(self, name: str) -> Value:
        """Evaluate an attribute in the job, whether or not it is passed on."""
        return self._evaluate(self.job, name)

    def job_expression(self, node: Node) -> Value:
        """Evaluate an expression in the job."""
        return evaluate_or_error(compile_expression(node), self.job, None, self._context)

    def source(self, name: str) -> str:
        """The job attribute that supplies the blahp's attribute `name`, such as BatchQueue for Queue."""
        return self.job.spelling(REMOTE + name) if REMOTE + name in self.job else self._sources[name.lower()]

    def add_loss(self, attribute: str, kind: LossKind, reason: str, help: str) -> None:
        """Record that a job attribute does not reach Slurm as it was written."""
        self.losses.append(Loss(self.job.spelling(attribute), kind, reason, help))

    def integer(self, name: str) -> int | None:
        """Return an attribute as the blahp reads a number, or None if it is absent or not an integer.

        An integer wraps at 32 bits. A value that is dropped or altered is recorded in `losses`. With
        `round_up`, nothing wraps, and a real number is rounded up.
        """
        value = self._passed_value(name)
        if type(value) is int:
            return self._wrapped(self.source(name), value)
        if type(value) is not float or not math.isfinite(value):
            self._refuse(name, value, "an integer")
        elif self.round_up:
            return _rounded_up(value)
        else:
            source = self.source(name)
            reason = f"{source} is {shown(value)}, a real number, and only an integer reaches Slurm"
            self.add_loss(source, "fraction", reason, "make it whole with `int()`, `round()` or `ceiling()`")
        return None

    def string(self, name: str) -> str:
        """Return a string attribute as the blahp gets it, or "".

        A value of another type is noted in `losses`.
        """
        value = self._passed_value(name)
        if type(value) is str:
            return value
        self._refuse(name, value, "a string")
        return ""

    def word(self, name: str) -> str:
        """Return a string attribute that the blahp uses unquoted in a shell; "" if it is absent or no string.

        A value with spaces or shell characters is still returned, but is noted in `losses`.
        """
        text = self.string(name)
        if not re.fullmatch(r"[\w.,:@+/=-]*", text):
            reason = (
                f"{self.source(name)} is {shown(text)}, and spaces or shell characters do not arrive intact"
            )
            self.add_loss(self.source(name), "unquoted", reason, "use a plain name")
        return text

    def flag(self, name: str) -> bool:
        """Whether the blahp gets the attribute as the boolean `true`. Another type is noted in `losses`."""
        value = self._passed_value(name)
        if type(value) is not bool:
            self._refuse(name, value, "true or false")
        return value is True

    def _evaluate(self, ad: AdView, name: str) -> Value:
        return attribute_or_error(ad, name, None, self._context)

    def _passed_value(self, name: str) -> Value:
        if self._pending:
            remote = self.job.line(REMOTE + name)
            may_read_others = remote is not None and line_literal(remote) is None
            self._pass_pending(_ALL_SOURCES if may_read_others else _MADE_FROM.get(name, (name,)))
        return self._evaluate(self._passed, name)

    def _pass_pending(self, sources: Iterable[str]) -> None:
        for source in filter(self._pending.__contains__, sources):
            self._pending.remove(source)
            if source == "BatchQueue":
                self._pass_queue()
            elif source == "RequestGPUs":
                self._pass_gpus()
            elif source in self.job:
                self._pass(source, source, self.job_value(source))

    def _pass(self, name: str, source: str, value: Value) -> None:
        if isinstance(value, ListValue | AdValue):
            self._refuse_value(source, value, "a number or a string")
        else:
            self._evaluated.set(name, value)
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
            self.add_loss("RequestGPUs", "fraction", reason, "make it whole with `ceiling()`")
        if (count := self._wrapped("RequestGPUs", count)) > 0:
            self._note_override("GPUNumber", "RequestGPUs", count)
            self._pass("GPUNumber", "RequestGPUs", count)

    def _passed_line(self, key: str) -> str | None:
        """A passed attribute. `remote_X` replaces X unevaluated, so it sees only what is passed too."""
        remote = self.job.line(REMOTE + key)
        return renamed(remote, key) if remote else self._evaluated.line(key)

    def _note_override(self, name: str, winner: str, value: Value) -> None:
        before = self._evaluate(self._evaluated, name)
        if type(before) is not Special and before != "" and before != value:
            loser = self._sources[name.lower()]
            reason = f"{loser} is {shown(before)}, but {winner}, which is {shown(value)}, replaces it"
            self.add_loss(loser, "overridden", reason, f"set {winner}, or whatever it is made from")

    def _wrapped(self, source: str, number: int) -> int:
        wrapped = number if self.round_up else wrap32(number)
        if wrapped != number:
            reason = f"{source} is {number}, which wraps at 32 bits to {wrapped}"
            self.add_loss(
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
            self.add_loss(source, "wrong-type", reason, f"make it {wanted}")
        elif source.lower().startswith(REMOTE):
            reason = f"{source} is passed on unevaluated, and is {shown(value)} without the job's attributes"
            self.add_loss(source, "no-value", reason, "give it a value with `EVALSET`")
        else:
            self.add_loss(source, "no-value", f"{source} evaluates to {shown(value)}", f"make it {wanted}")


def _rounded_up(number: float) -> int:
    # What lies beyond the sixth place is the error of binary arithmetic: 6000 * 1.1 is 6600.000000000001.
    return math.ceil(round(number, 6))
