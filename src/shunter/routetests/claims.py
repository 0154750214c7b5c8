"""Prove the claims of a file of route tests."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from shunter.routetests.cases import NamedClaim
from shunter.routing.router import Router

if TYPE_CHECKING:
    from shunter.prove.answers import Answer


class ClaimResult(NamedTuple):
    """The prover's answer to one `[[claim]]` of a test file. It passes only if the claim is proved."""

    claim: NamedClaim
    answer: Answer
    seconds: float

    @property
    def passed(self) -> bool:
        """Whether the claim is proved."""
        return self.answer.verdict == "proved"


def run_claims(router: Router, claims: list[NamedClaim]) -> Iterator[ClaimResult]:
    """Try to prove each claim, and yield the results. With no claims, the prover is not even imported."""
    if not claims:
        return
    from shunter.prove.claims import prove_claim
    from shunter.prove.search import Prover

    prover = Prover()
    symbolic = prover.encode(router)
    for each in claims:
        start = time.perf_counter()
        answer = prove_claim(prover, symbolic, each.claim)
        yield ClaimResult(each, answer, time.perf_counter() - start)
