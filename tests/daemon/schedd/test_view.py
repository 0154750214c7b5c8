"""Which jobs the router serves."""

import contextlib
import pwd

import pytest

from shunter.daemon.schedd.site import Site
from shunter.daemon.schedd.view import View, may_act_as, queue_user
from tests.daemon.world import ad, config_of


@pytest.mark.parametrize("name", [None, "", "root", "root@", "@x", "a b", pwd.getpwuid(0).pw_name])
def test_owners_that_the_router_never_acts_as(name):
    assert not may_act_as(name)


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ("alice@users.org", "alice@users.org"),
        ("root@users.org", "alice@here"),
        ("alice@x@y", "alice@here"),
        ("alice", "alice@here"),
    ],
)
def test_user_supplies_only_a_domain(user, expected):
    assert queue_user(ad(Owner="alice", User=user, OsUser="root"), "here") == expected


def test_an_account_may_have_a_domain_in_its_name():
    assert queue_user(ad(Owner="carol@ad.test", User="carol@ad.test@users.org"), "here").endswith(
        "@users.org"
    )
    assert queue_user(ad(Owner="carol", User="carol@ad.test@users.org"), "here") == "carol@here"


def test_a_jobs_account_is_the_one_in_its_user_record(tmp_path):
    log = tmp_path / "job_queue.log"
    log.write_text('101 0.2 Owner X\n103 0.2 User "alice@here"\n103 0.2 OsUser "pool01"\n')
    with contextlib.closing(
        View(Site.read(config_of(f"SPOOL = {tmp_path}\nUID_DOMAIN = here")), "ce")
    ) as view:
        assert view.changes() == []
        assert view.account(ad(Owner="alice", OsUser="bob")) == "pool01"
        assert view.account(ad(Owner="bob", User="alice@here", OsUser="pool01")) == "bob"
        with log.open("a") as file:
            file.write("102 0.2\n")
        view.changes()
        assert view.account(ad(Owner="alice")) == "alice"
