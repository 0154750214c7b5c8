"""The surroundings of an evaluation: its clock, randomness and user maps, and its budget of steps."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from shunter.classad.limits import CHARACTERS_PER_STEP, MAX_STEPS, EvaluationError, check_length
from shunter.release import Release, default_release

if TYPE_CHECKING:
    from shunter.classad.eval.usermap import UserMap


def _system_random() -> float:
    import random

    return random.random()


class Context:
    """What an evaluation uses besides its ads: a clock, randomness, `userMap()` maps and a budget of work.

    It serves one evaluation at a time. `steps` is the work still allowed. `unrepeatable` counts reads of the
    clock, randomness and the like, whose results must not be memoized. `user_home` is the setting
    CLASSAD_ENABLE_USER_HOME.
    """

    __slots__ = ("_release", "active", "clock", "maps", "randomness", "steps", "unrepeatable", "user_home")

    def __init__(
        self,
        maps: Mapping[str, UserMap] | None = None,
        clock: Callable[[], float] = time.time,
        randomness: Callable[[], float] = _system_random,
        user_home: bool = True,
        release: Release | None = None,
    ) -> None:
        self.maps = {name.lower(): user_map for name, user_map in (maps or {}).items()}
        self.clock = clock
        self.randomness = randomness
        self.user_home = user_home
        self.unrepeatable = 0
        self.steps = MAX_STEPS
        # The attributes and list members that are being evaluated, outermost first.
        self.active: list[object] = []
        self._release = release

    @property
    def release(self) -> Release:
        """The release of HTCondor whose rules apply."""
        return self._release or default_release()

    def now(self) -> int:
        """The time, in seconds since 1970."""
        self.unrepeatable += 1
        return int(self.clock())

    def random(self) -> float:
        """A random number that is at least 0 and less than 1."""
        self.unrepeatable += 1
        return self.randomness()

    def spend(self, steps: int) -> None:
        """Charge units of work to the evaluation's budget. Raises EvaluationError if it runs out."""
        self.steps -= steps
        if self.steps < 0:
            raise EvaluationError(f"the expression takes more than {MAX_STEPS} steps")

    def spend_on_text(self, length: int) -> None:
        """Charge the step budget for a string of this length, before the string is built.

        The charge also covers reading it once. Raises EvaluationError if it is too long or the budget runs
        out.
        """
        if length >= CHARACTERS_PER_STEP:
            check_length(length)
            self.spend(length // CHARACTERS_PER_STEP)


DEFAULT = Context()
