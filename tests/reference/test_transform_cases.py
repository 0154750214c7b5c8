"""The expected results in tests/transform/statements.txt are HTCondor's."""

import pytest

from tests.reference import tools
from tests.reference.routing import by_reference
from tests.transform.harness import BASICS
from tests.transform.test_statements import CASES

SITE = """
JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true
JOB_ROUTER_ROUTE_NAMES = Only
JOB_ROUTER_ROUTE_Only = TargetUniverse = 5
JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Tested
JOB_ROUTER_TRANSFORM_Tested @=end
{}
@end
"""


def routed_lines(scratch, given, statements):
    (jobs := scratch / "job.ad").write_text(f"{BASICS}{given}\n")
    (ad,) = by_reference(tools.root_config(scratch, SITE.format(statements)), jobs)[1].values()
    return {f"{name} = {value}" for name, value in ad.items()}


@pytest.mark.parametrize(("given", "statements", "expected"), CASES)
def test_case(scratch, given, statements, expected):
    untouched = routed_lines(scratch, "", "nothing = 0")
    assert sorted(routed_lines(scratch, given, statements) - untouched) == expected.splitlines()
