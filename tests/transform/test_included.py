import pytest

from shunter.routing.loading import load_router


@pytest.mark.parametrize("option", ["", "ifexist", "ifexists"])
def test_a_fault_in_a_file_that_a_transform_includes_is_found_at_load(write, option):
    write("part", "SET Broken (1 +\n")
    write(
        "site.conf",
        "JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A = TargetUniverse = 5\n"
        "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = T\n"
        f"JOB_ROUTER_TRANSFORM_T @=end\ninclude {option} : part\n@end\n",
    )
    assert "part" in {each.span.file for each in load_router("site.conf").findings if each.span}
