"""Apply transforms to an ad once, or once for each turn of a TRANSFORM loop."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.classad.size import AdTooLargeError, check_size
from shunter.config.table import Config
from shunter.diagnostics import ShunterError
from shunter.transform.replay import Program
from shunter.transform.rulefiles import is_loop
from shunter.transform.run import Run, TransformError
from shunter.transform.statements import Transform
from shunter.transform.step import expanded

if TYPE_CHECKING:
    from shunter.transform.trace import Trace

# The turns are kept, since each ad needs them all and a list may come from a pipe.
MAX_TURNS = 1_000_000


class TransformLoop:
    """Applies transforms to ads for `transform-ads`, repeating them if the last has a TRANSFORM loop.

    `variables` are macro variables, by lower-case name, that are set before each ad.
    """

    def __init__(
        self, transforms: list[Transform], variables: dict[str, str], config: Config, context: Context
    ) -> None:
        self._program = Program(transforms)
        self._variables = variables
        self._config = config
        self._context = context
        self._turns = self._loop(transforms[-1]) if transforms and is_loop(transforms[-1]) else None

    def runs(self, ad: Ad, new_trace: "Callable[[], Trace | None]") -> Iterator[Run]:
        """Transform the ad once for each iteration of the TRANSFORM loop, and yield each finished `Run`.

        With no loop there is one run, which edits `ad` itself. Raises TransformError.
        """
        if self._turns is None:
            run = Run(ad, self._config, self._context, new_trace())
            run.variables.update(self._variables)
            self._program.run(run)
            self._check_size(run)
            yield run
            return
        variables: dict[str, str] = {}
        for number, (row, step, items) in enumerate(self._turns):
            if step == 0:
                # As in HTCondor, the steps of one row share their variables.
                variables = self._variables | items | {"row": str(row), "itemindex": str(row)}
            run = Run(ad.copy(), self._config, self._context, new_trace())
            run.variables = variables | {"step": str(step), "xformid": str(number)}
            self._program.run(run)
            self._check_size(run)
            variables = dict(run.variables)
            yield run

    def _check_size(self, run: Run) -> None:
        try:
            check_size(run.ad)
        except AdTooLargeError as error:
            raise TransformError(error.message) from None

    def _loop(self, transform: Transform) -> list[tuple[int, int, dict[str, str]]]:
        from shunter.config.iteration import Iteration

        # Its macros are expanded before any statement runs.
        head, *following = transform.iteration
        scope = Run(Ad(), self._config, self._context)
        scope.variables = self._variables
        loop = Iteration(expanded(head, scope), (line.text for line in following), head.span())
        turns: list[tuple[int, int, dict[str, str]]] = list(islice(loop, MAX_TURNS + 1))
        if len(turns) > MAX_TURNS:
            raise ShunterError(f"the loop has over {MAX_TURNS:,} turns", head.span())
        self._variables = self._variables | {"rulesfile": transform.name}
        if loop.keyword or loop.count > 1:
            self._variables["iterating"] = "1"
        # With no items, HTCondor still transforms each ad.
        return turns or [(0, step, {}) for step in range(min(max(loop.count, 1), MAX_TURNS))]
