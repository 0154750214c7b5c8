"""Which statements read, write and overwrite a name, along a job's way through the router."""

import pytest

from shunter.analysis.dataflow import DataFlow, always_precedes, precedes
from shunter.analysis.def_use import POST, PRE, ROUTE, Stage
from shunter.routing.loading import load_router
from tests.lint.sites import site, transform


@pytest.fixture
def analyse(write):
    def analyse(text):
        path = write("site.conf", text + "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\n")
        router = load_router([path], defaults=False).refuse_if_broken()
        table = router.table
        phases = {PRE: table.pre, ROUTE: [route.transform for route in router.routes], POST: table.post}
        stages = [
            Stage(each, phase, position, set(), router.config.sources)
            for phase, transforms in phases.items()
            for position, each in enumerate(transforms)
        ]
        return DataFlow([step for stage in stages for step in stage.steps], router.config)

    return analyse


def texts(steps):
    return [step.source.text for step in steps]


def test_a_route_shares_jobs_with_the_transforms_but_not_with_another_route(analyse):
    flow = analyse(
        transform("SET A 4", "POST") + site("SET A 2", "SET A 3") + transform("SET A 1", "PRE", "B")
    )
    before, main, other, after = flow.writers("my.a")
    assert texts([before, main, other, after]) == ["SET A 1", "SET A 2", "SET A 3", "SET A 4"]
    assert flow.writers("my.a", main.route) == [before, main, after]
    assert always_precedes(before, main)
    assert not precedes(main, other)
    assert precedes(main, after)
    assert not always_precedes(main, after)


def test_the_arms_of_an_if_exclude_each_other(analyse):
    first, second = analyse(site("if defined MY.X\nSET A 1\nelse\nSET A 2\nendif")).writers("my.a")
    assert not precedes(first, second)


@pytest.mark.parametrize(
    ("later", "replacers", "is_certain"),
    [
        ("SET A 2", ["SET A 2"], True),
        ("DELETE /^A$/", ["DELETE /^A$/"], True),
        ("DEFAULT A 2", [], False),
        ("EVALSET B A\nSET A 2", [], False),
        ("SET B A\nSET A 2", ["SET A 2"], True),
        ("if defined MY.X\nSET A 2\nendif", ["SET A 2"], False),
        ("if defined MY.X\nSET A 2\nelse\nSET A 3\nendif", ["SET A 2", "SET A 3"], True),
    ],
)
def test_overwrites(analyse, later, replacers, is_certain):
    flow = analyse(site(f"SET A 1\n{later}"))
    first = flow.writers("my.a")[0]
    found = flow.overwrites(first, first.route)
    assert (texts(found.replacers), found.is_certain) == (replacers, is_certain)


@pytest.mark.parametrize(
    ("earlier", "values"),
    [
        ("", ["site"]),
        ("q = own", ["own"]),
        ("if defined MY.X\nq = own\nendif", ["site", "own"]),
        ("EVALMACRO q Owner", None),
    ],
)
def test_the_values_of_a_variable(analyse, earlier, values):
    flow = analyse("q = site\n" + site(f'{earlier}\nSET A "$(q)"'))
    found = flow.values("q", flow.writers("my.a")[0])
    assert (found and [value.source.text for value in found]) == values
