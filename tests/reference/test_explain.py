"""`explain` tells what HTCondor's router does, even with a configuration that Shunter refuses."""

import json
import shutil

import pytest

from shunter.classad.formats.files import read_ads
from tests.conftest import EXAMPLES, run_shunter
from tests.reference import routing, tools

MISTAKES = sorted(tools.SHARED.glob("mistakes/*/routes.conf"))


def both_ways(scratch, site, job):
    """The routed ad, with lower-case names: by HTCondor, and by making the explained changes to the job."""
    site, job = shutil.copy(site, scratch / "site.conf"), shutil.copy(job, scratch / "job.ad")
    _, routed = routing.by_reference(tools.stock_ce_config(scratch, site), job)
    theirs = {
        name.lower(): value
        for ad in routed.values()
        for name, value in ad.items()
        if name not in routing.TOOL_ONLY
    }
    (host := scratch / "host.conf").write_text(tools.HOST_SETTINGS)
    result = run_shunter("explain", "-c", host, "-c", site, job, "--format", "json")
    if result.status == 2:
        return theirs, {}
    (record,), (entry,) = json.loads(result.out), read_ads(str(job))
    ours = {name.lower(): entry.ad.text(name) for name in entry.ad} if record["route"] else {}
    ours |= {change["attribute"].lower(): change["new"] for change in record["changes"]}
    return theirs, {key: value for key, value in ours.items() if value is not None}


@pytest.mark.parametrize(
    ("site", "job", "key", "value"),
    [
        ("equals", "cpu", "routename", '"Gpu"'),
        ("equals-half-fixed", "cuda", "routename", '"Cpu"'),
        ("equals-fixed", "cpu", "routename", '"Cpu"'),
        ("equals-fixed", "cuda", "routename", '"Gpu"'),
        ("equals-fixed", "gpu", "routename", '"Gpu"'),
        ("keyword", "gpu", "batchqueue", '""'),
        ("keyword-fixed", "gpu", "batchqueue", '"gpu"'),
        ("memory", "cpu", "requestmemory", "6000"),
        ("memory-fixed", "cpu", "requestmemory", "6600"),
        ("memory-fixed", "gpu", "requestmemory", "2000"),
    ],
)
def test_the_manuals_cases(scratch, site, job, key, value):
    theirs, ours = both_ways(scratch, EXAMPLES / f"explain/{site}.conf", EXAMPLES / f"explain/{job}.ad")
    assert theirs[key] == value
    assert ours == theirs


def test_collected_mistakes(scratch):
    assert len(MISTAKES) > 25
    differing = set()
    for site in MISTAKES:
        theirs, ours = both_ways(scratch, site, site.with_name("job.ad"))
        if ours != theirs:
            differing.add(site.parent.name)
    # HTCondor drops a route over this space, and Shunter reads it as any other.
    assert differing == {"33-non-breaking-space"}
