"""The shadow run, on a queue log that the test writes."""

import contextlib

import pytest

from shunter.daemon.schedd.site import Site
from shunter.daemon.schedd.view import View
from shunter.daemon.shadow import Shadow
from tests.daemon.world import NAME, ad, make_router


@pytest.fixture
def shadowed(tmp_path):
    """Add jobs to a queue log, and get what the shadow says of them."""
    path, reports, now = tmp_path / "job_queue.log", [], [0]
    path.touch()
    router = make_router(f"SPOOL = {tmp_path}", Cpu="REQUIREMENTS Wanted\nSET Memory 2")
    with contextlib.closing(View(Site.read(router.config), NAME, read_only=True)) as view:
        shadow = Shadow(router, view, lambda job, text: reports.append(text), lambda: now[0], ["site*"])
        shadow.turn()

        def add(*jobs, seconds=0):
            with path.open("a") as file:
                for cluster, job in jobs:
                    file.write(f"101 0{cluster}.-1 Job M\n101 {cluster}.0 Job M\n")
                    file.writelines(f"103 0{cluster}.-1 {name} {job.text(name)}\n" for name in job)
            now[0] += seconds
            shadow.turn()
            return reports

        yield router, add


SOURCE = {"ClusterId": 1, "ProcId": 0, "Owner": "alice", "JobStatus": 1, "JobUniverse": 5, "Wanted": True}


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ({}, []),
        ({"NumHolds": 1, "CondorVersion": "25.14", "AuthTokenId": "a", "x509UserProxyVOName": "b"}, []),
        ({"SiteName": "North"}, []),
        ({"Memory": 3}, ["Memory is 3 in HTCondor's copy, but would be 2"]),
        ({"Extra": 1}, ["Extra is 1 in HTCondor's copy, but would be absent"]),
        ({"RouteName": "Old"}, ["HTCondor routed it by Old, but it would go by Cpu"]),
    ],
)
def test_the_shadow_compares_a_copy(shadowed, theirs, expected):
    router, add = shadowed
    copy = router.route(ad(**SOURCE)).ad | ad(**theirs)
    assert add((1, ad(**SOURCE, Managed="External", ManagedManager=NAME)), (2, copy)) == expected


def test_the_shadow_reports_a_job_left_waiting(shadowed):
    _, add = shadowed
    add((1, ad(**SOURCE)), (2, ad(**SOURCE | {"Wanted": False})))
    assert add(seconds=30) == []
    assert add(seconds=10) == ["HTCondor leaves it waiting, but it would be routed by Cpu"]
