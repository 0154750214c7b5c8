"""IDTOKENs that the router makes."""

import os
from types import SimpleNamespace

import pytest

from shunter.daemon.accounts import current_account
from shunter.daemon.schedd import tokens as tokens_module
from shunter.daemon.schedd.snapshot import Snapshot
from shunter.daemon.schedd.tokens import Recipe, Tokens
from shunter.diagnostics import ShunterError
from tests.daemon.world import config_of


@pytest.fixture
def snapshot():
    made = Snapshot(b"A = 1\n")
    yield made
    os.close(made.descriptor)


def test_a_token_recipe():
    text = 'JOB_ROUTER_CREATE_IDTOKEN_T @=e\nsub="a@b"\nlifetime = 6*6\nscope = "READ, WRITE"\ndir = "/t"\n@e'
    recipe = Recipe.read(config_of(f"CONDOR_IDS = 1.1\n{text}"), "T")
    assert " ".join(recipe.command[1:]) == "-identity a@b -lifetime 36 -authz READ -authz WRITE"
    assert recipe.path == "/t/T"


def test_a_fifo_in_place_of_a_token_is_an_error_and_no_hang(tmp_path, snapshot):
    os.mkfifo(tmp_path / "token", 0o600)
    with pytest.raises(OSError, match="No such device"):
        Recipe(["echo"], str(tmp_path / "token"), current_account()).make(snapshot)


def test_a_token_for_a_missing_account_fails_alone(tmp_path, snapshot, monkeypatch, caplog):
    caplog.set_level("INFO", "shunter")
    (tmp_path / "condor_token_create").symlink_to("/bin/echo")
    config = config_of(
        f"BIN = {tmp_path}\nSEC_TOKEN_DIRECTORY = {tmp_path}\nCONDOR_IDS = 0.0\n"
        'JOB_ROUTER_CREATE_IDTOKEN_NAMES = bad good\nJOB_ROUTER_CREATE_IDTOKEN_good = sub = "a"\n'
        'JOB_ROUTER_CREATE_IDTOKEN_bad = owner = "no-such-account"'
    )
    tokens = Tokens(config, snapshot)
    for now in 0, 30, 60:
        monkeypatch.setattr(tokens_module, "time", SimpleNamespace(monotonic=lambda now=now: now))
        tokens.maintain()
    assert (caplog.text.count("there is no account"), caplog.text.count("wrote the IDTOKEN")) == (2, 1)
    assert tokens.paths(["good"]) == [str(tmp_path / "good")]
    with pytest.raises(ShunterError, match="no IDTOKEN bad"):
        tokens.paths(["bad"])
