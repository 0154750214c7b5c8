"""A whole router on the unknown job: which routes it can take, and the routed ad for each."""

from __future__ import annotations

from functools import cache, cached_property
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.universes import GRID
from shunter.routing.remaps import remap
from shunter.routing.route import Route
from shunter.routing.routed_ad import RouterEdits
from shunter.routing.router import Router
from shunter.smt import operators, strings
from shunter.smt.errors import NotModelledError
from shunter.smt.expressions import Evaluator
from shunter.smt.inputs import UnknownJob
from shunter.smt.moves import PatternMove
from shunter.smt.opaque import opaque
from shunter.smt.state import Placeholders, State
from shunter.smt.terms import FALSE, TRUE, Sort, Term, all_of, boolean, equal, string
from shunter.smt.transforms import Executor
from shunter.smt.values import ABSENT, ERROR_CASE, FAILED, Symbolic, Union, known
from shunter.transform.condition import Condition

_ABSENT = Union.of(ABSENT)
# Random draws are numbered. This is past any number that the conditions of one configuration make.
_FIRST_DRAW_OF_TRANSFORMS = 1 << 32

# A path that is remapped, and one that is remapped in a circle.
_REMAPS = ("a=b", "a"), ("a=b;b=a", "a")


class Routed(NamedTuple):
    """The symbolic job after one route's transforms. `state.fails` is the condition under which one fails."""

    state: State
    pattern_moves: list[PatternMove]


class SymbolicRouter:
    """The counterpart of `routing.Router` for the unknown job. Each part is encoded when first asked for."""

    def __init__(self, router: Router, job: UnknownJob, placeholders: Placeholders) -> None:
        self.router = router
        self._job = job
        self._placeholders = placeholders
        self.source = self._new_state()
        self.meets = cache(self._meets)
        self.routed = cache(self._routed)

    def _new_state(self) -> State:
        return State(self._job, self._placeholders, self.router.config, self.router.context)

    def _value(self, condition: Condition, *, my: bool = True, target: bool = False) -> Symbolic:
        return Evaluator(self.source, condition.span, my=my, target=target).condition(condition.node)

    def _holds(self, condition: Condition | None) -> Term:
        return operators.holds(self._value(condition)) if condition else FALSE

    @cached_property
    def is_eligible(self) -> Term:
        """The formula for when routing is enabled and the job meets all the rules of eligibility."""
        rules = self.router.eligibility.rules
        values = [self._value(rule.condition, my=rule.my is None, target=True) for rule in rules]
        return all_of([boolean(self.router.table.is_enabled), *map(operators.holds, values)])

    def _meets(self, route: Route) -> Term:
        """Whether the job meets the route's own condition."""
        value = self._value(route.requirements) if route.requirements else known(True)
        # HTCondor takes a condition that it fails to evaluate for true.
        return operators.holds(value) | (value.guard(FAILED) & boolean(self.router.kind == "htcondor"))

    @cached_property
    def passes_first_stage(self) -> Term:
        """The formula for when the job meets the umbrella constraint; TRUE if the router has none."""
        if not self.router.umbrella:
            return TRUE
        values = [
            self._value(condition, my=False, target=True) if condition else known(True)
            for condition in self.router.umbrella.conditions.values()
        ]
        return operators.logical("||", values).guard(TRUE)

    @cached_property
    def takes(self) -> dict[Route, Term]:
        """For each route, the formula for when the job takes it or, with round robin, may take it."""
        reached, taken = self.is_eligible & self.passes_first_stage, {}
        for route in self.router.routes:
            taken[route] = reached & self.meets(route)
            if not self.router.table.round_robin:
                reached &= ~self.meets(route)
        return taken

    def _routed(self, route: Route) -> Routed:
        """Send the job by a route, as `Router.send` does. Raises NotModelledError if nothing can be said."""
        for hook in self.router.hooks.translators:
            raise NotModelledError("a translate hook, which may change a job in any way", hook.span)
        state, table = self._new_state(), self.router.table
        is_copied, is_sandboxed = ~self._holds(route.edit_in_place), self._holds(route.sandboxed)
        edits = RouterEdits(table.name, route, self.router.config.release)
        self._renew(state, edits, is_copied)
        if route.universe == GRID:
            _fold_remaps(state, is_copied & ~is_sandboxed)
        state.draws = _FIRST_DRAW_OF_TRANSFORMS
        executor = Executor(state)
        for transform in (*table.pre, route.transform, *table.post):
            executor.apply(transform, guarded=transform is not route.transform)
        self._link(state, edits, is_copied)
        proxy = self._value(route.shared_proxy) if route.shared_proxy else Union.of(ERROR_CASE)
        has_proxy = is_sandboxed & proxy.where(lambda case: boolean(case.sort is Sort.STRING))
        state.fails |= is_copied & self._holds(route.use_shared_proxy) & ~has_proxy
        return Routed(state, executor.pattern_moves)

    def _renew(self, state: State, edits: RouterEdits, guard: Term) -> None:
        for key in edits.dropped:
            state.store(guard, key, _ABSENT)
        state.store(guard, "remote_jobuniverse", state.attribute("jobuniverse"))
        edits.renew(fixed := Ad(), True, state.context)
        _store_all(state, guard, fixed)

    def _link(self, state: State, edits: RouterEdits, guard: Term) -> None:
        edits.link(fixed := Ad(), "")
        _store_all(state, guard, fixed)
        cluster, proc = (strings.decimal(*self._job.attribute(key).cases) for key in ("clusterid", "procid"))
        state.store(guard, "routedfromjobid", Union.of(strings.joined([cluster, string("."), proc])))
        state.store(guard, "routedtojobid", _ABSENT)


def _store_all(state: State, guard: Term, ad: Ad) -> None:
    for name in ad:
        value = ad.literal(name)
        assert value is not None
        state.job.note_use(name)
        state.store(guard, name.lower(), known(value))


def _fold_remaps(state: State, guard: Term) -> None:
    """Apply TransferOutputRemaps to Out and Err, as for a job that is bound for a batch system."""
    has_rules, rules = _as_string(state, "TransferOutputRemaps")
    guard &= has_rules & ~equal(rules, string(""))
    state.store(guard, "transferoutputremaps", _ABSENT)
    for name in "Out", "Err":
        has_path, path = _as_string(state, name)
        arguments, sorts = map(Union.of, (rules, path)), (Sort.STRING, Sort.FAILED)
        final = opaque("remap", arguments, sorts, remap, "TransferOutputRemaps", None, _REMAPS)
        state.fails |= guard & has_path & final.guard(FAILED)
        state.store(guard & has_path & ~final.guard(FAILED), name.lower(), final.without(FAILED))


def _as_string(state: State, name: str) -> tuple[Term, Term]:
    """Whether the job came with a string in this attribute, and that string."""
    state.job.note_use(name)
    return next(
        (guard, case) for case, guard in state.job.attribute(name.lower()) if case.sort is Sort.STRING
    )
