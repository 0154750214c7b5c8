"""Which jobs the router serves."""

import pwd

import pytest

from shunter.daemon.schedd.view import may_act_as


@pytest.mark.parametrize("name", [None, "", "root", "root@x", "a b", pwd.getpwuid(0).pw_name])
def test_owners_that_the_router_never_acts_as(name):
    assert not may_act_as(name)
