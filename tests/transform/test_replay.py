"""Replaying earlier jobs' edits never changes a result."""

import itertools
import random

import pytest

from shunter.routing.loading import load_router
from shunter.transform import replay
from shunter.transform.trace import Trace
from tests.conftest import without_fast_paths
from tests.transform.generator import random_job, random_site
from tests.transform.harness import job, transform_router


@pytest.mark.parametrize("seed", range(4))
def test_replayed_jobs_equal_plain_and_traced_ones(tmp_path, seed):
    dice = random.Random(seed)
    (site := tmp_path / "site.conf").write_text(random_site(dice, 3))
    router = load_router([site])
    with without_fast_paths():
        plain = load_router([site])
    kinds = [random_job(dice) for _ in range(30)]
    routed = 0
    for number in range(500):
        attributes = dice.choice(kinds) | {"Pick": dice.randrange(3), "Environment": f'"N={number}"'}
        if number > 250:
            attributes[dice.choice(["a", "Tag", "maxMemory"])] = number
        ad = job("\n".join(f"{name} = {value}" for name, value in attributes.items()))
        before = ad.copy()
        fast, slow = router.route(ad), plain.route(ad, Trace() if number % 2 else None)
        assert (fast.ad, fast.reason, fast.skipped) == (slow.ad, slow.reason, slow.skipped)
        assert ad == before
        routed += fast.ad is not None
    assert routed > 100


@pytest.mark.parametrize(
    "statements",
    ["EVALSET r time()", "EVALSET r later", "EVALMACRO v CurrentTime\nSET r $(v)", "SET r $EVAL(later)"],
)
def test_the_clock_is_read_for_every_job(statements):
    router = transform_router(statements)
    router.context.clock = itertools.count(100).__next__
    assert [router.route(job("later = time()")).ad.text("r") for _ in range(3)] == ["100", "101", "102"]


def test_randomness_is_drawn_for_every_job():
    router = transform_router("SET r $RANDOM_INTEGER(1,1000000)\nEVALSET s random(1000000)")
    ads = [router.route(job()).ad for _ in range(5)]
    assert len({ad.text("r") for ad in ads}) > 1
    assert len({ad.text("s") for ad in ads}) > 1


def test_an_attribute_reached_through_another_counts():
    router = transform_router("EVALSET r a")
    jobs = [
        "a = 1",
        "a = b\nb = 2",
        "a = b\nb = 3",
        "a = b\nb = c\nc = 4",
        "a = b\nb = c\nc = 5",
        "a = b\nb = 2",
    ]
    assert [router.route(job(text)).ad.text("r") for text in jobs] == list("123452")


def test_reals_that_print_alike_are_told_apart():
    router = transform_router("EVALSET r x == 0.3")
    assert [router.route(job(f"x = {x}")).ad.text("r") for x in ("0.3", "0.30000000000000004")] == [
        "true",
        "false",
    ]


def test_inputs_that_come_in_many_combinations_still_give_the_plain_result(tmp_path):
    (site := tmp_path / "site.conf").write_text("JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A = UNIVERSE 5")
    router, dice = load_router([site]), random.Random(1)
    with without_fast_paths():
        plain = load_router([site])
    for _ in range(400):
        ad = job(
            "\n".join(f"{name} = {dice.randrange(20)}" for name in ("xcount", "maxWallTime", "maxMemory"))
        )
        routed = router.route(ad).ad
        assert routed
        assert routed == plain.route(ad).ad


@pytest.mark.parametrize("statement", ['SET r "<$(MY.s)>"', 'EVALSET r strcat("<", s, ">")'])
def test_large_unique_values_are_pasted_rightly(statement):
    router = transform_router(statement)
    for number in range(40):
        text = f"{number}{' x' * 30_000}"
        assert router.route(job(f's = "{text}"')).ad.string("r") == f"<{text}>"


def test_a_guarded_transform_that_reads_a_unique_value_still_obeys_its_guard():
    router = transform_router("REQUIREMENTS kind > 0\nEVALSET a 2 * kind\nEVALSET b ClusterId\nSET c $(MY.a)")
    for number in range(400):
        ad = job(f"ClusterId = {number}\nkind = {number % 3}")
        routed = router.route(ad).ad
        assert routed == router.route(ad, Trace()).ad
        assert routed.text("b") == (str(number) if number % 3 else None)


def test_joined_segments_give_the_plain_result_when_their_inputs_begin_to_vary(tmp_path):
    (site := tmp_path / "site.conf").write_text("JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A = UNIVERSE 5")
    router, dice = load_router([site]), random.Random(1)
    with without_fast_paths():
        plain = load_router([site])
    pieces = []
    for number in range(replay._CALLS_BEFORE_JOINING + 400):
        variety = 2 if number < replay._CALLS_BEFORE_JOINING else 1000
        ad = job(
            "\n".join(
                f"{name} = {dice.randrange(variety)}" for name in ("xcount", "maxWallTime", "maxMemory")
            )
        )
        routed = router.route(ad).ad
        assert routed
        assert routed == plain.route(ad).ad
        pieces.append(len(router._post._plan._pieces))
    assert pieces[0] > min(pieces) < pieces[-1]


@pytest.mark.parametrize(
    "statements", ["warning : low\nerror : stop", "if true\nwarning : low\nerror : stop\nendif"]
)
def test_a_job_that_fails_keeps_its_earlier_warnings(statements):
    router = transform_router(f"if defined MY.bad\n{statements}\nendif")
    for _ in range(200):
        outcome = router.route(job("bad = 1"))
        assert outcome.error.message == "stop"
        assert [skipped.message for skipped in outcome.skipped] == ["low"]
