"""IDTOKENs that the router makes and sends with jobs: JOB_ROUTER_CREATE_IDTOKEN_*."""

import logging
import os
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.eval.evaluation import evaluate_attribute
from shunter.classad.formats.lines import parse_line
from shunter.config.syntax import list_items
from shunter.config.table import Config
from shunter.daemon.accounts import Account, condor_account
from shunter.daemon.schedd.snapshot import Snapshot
from shunter.daemon.settings import setting_error
from shunter.diagnostics import ShunterError
from shunter.programs import run_program

log = logging.getLogger(__name__)

_NAMES = "JOB_ROUTER_CREATE_IDTOKEN_NAMES"
_RETRY_DELAY = 60
_LONGEST_RUN = 30


class Recipe(NamedTuple):
    """How to make one token: the command that signs it, the file for it, and that file's owner."""

    command: list[str]
    path: str
    # A name is looked up only when needed: one missing account must not keep the router from starting.
    owner: str | Account

    @property
    def account(self) -> Account:
        """The account that owns the token's file."""
        return Account.named(self.owner) if isinstance(self.owner, str) else self.owner

    @classmethod
    def read(cls, config: Config, name: str) -> "Recipe":
        """Read `JOB_ROUTER_CREATE_IDTOKEN_<name>`. Raises ShunterError if it is unusable."""
        setting = f"JOB_ROUTER_CREATE_IDTOKEN_{name}"
        try:
            ad = Ad(dict(parse_line(line) for line in config.get(setting).split("\n") if line.strip()))
            values = {key: evaluate_attribute(ad, key) for key in map(str.lower, ad)}
            text = {key: str(value) for key, value in values.items() if type(value) in (str, int)}
        except ShunterError as error:
            raise setting_error(config, setting, f"cannot be used: {error.message}") from None
        folder = text.get("dir") or config.get("SEC_TOKEN_DIRECTORY")
        if not ad:
            raise setting_error(config, _NAMES, f"lists {name}, but `{setting}` is not defined")
        if not folder:
            raise setting_error(config, setting, "has no `dir`")
        command = [os.path.join(config.get("BIN"), "condor_token_create"), "-identity", text.get("sub", name)]
        for flag, key in (("-key", "kid"), ("-lifetime", "lifetime")):
            command += [flag, text[key]] if key in text else []
        for scope in list_items(text.get("scope", "")):
            command += ["-authz", scope]
        path = os.path.join(folder, text.get("filename", name))
        return cls(command, path, text.get("owner") or condor_account(config))

    def sign(self, snapshot: Snapshot) -> bytes:
        """Run `condor_token_create` on the configuration in `snapshot`, and return the new token.

        Raises OSError if the tool fails, or TimeoutExpired.
        """
        run = run_program(self.command, _LONGEST_RUN, snapshot.environment, [snapshot.descriptor])
        if run.returncode:
            raise OSError(run.stderr.decode(errors="replace").strip())
        return run.stdout

    def make(self, snapshot: Snapshot) -> None:
        """Write a new token to its file."""
        token = self.sign(snapshot)
        # In place, since the owner need not be able to write the folder. An owner who can might leave a FIFO.
        flags = os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK
        with self.account.acting(), open(os.open(self.path, flags, 0o600), "wb") as file:
            file.write(token)
            file.truncate()


def token_names(config: Config) -> list[str]:
    """List the names of the IDTOKENs to create, from JOB_ROUTER_CREATE_IDTOKEN_NAMES."""
    return [name for name in config.names(_NAMES) if name.upper() != "NAMES"]


class Tokens:
    """Keeps the configured tokens' files fresh."""

    def __init__(self, config: Config, snapshot: Snapshot) -> None:
        self._recipes = {name.lower(): Recipe.read(config, name) for name in token_names(config)}
        self._period = config.integer("JOB_ROUTER_IDTOKEN_REFRESH", 0)
        self._snapshot = snapshot
        self._made: set[str] = set()
        self._due: dict[str, Recipe] = {}
        self._next_renewal = self._next_attempt = 0.0

    def maintain(self) -> None:
        """Make the tokens that are due, and try again those that failed a while ago."""
        if (now := time.monotonic()) < self._next_attempt:
            return
        if now >= self._next_renewal:
            self._next_renewal = now + self._period if self._period > 0 else float("inf")
            self._due = dict(self._recipes)
        self._next_attempt = self._next_renewal
        for name, recipe in list(self._due.items()):
            try:
                recipe.make(self._snapshot)
            except (OSError, ShunterError, subprocess.TimeoutExpired) as error:
                log.error("cannot make the IDTOKEN %s: %s", name, error)
                self._next_attempt = min(self._next_attempt, now + _RETRY_DELAY)
            else:
                log.info("wrote the IDTOKEN %s to %s", name, recipe.path)
                self._made.add(name)
                del self._due[name]

    def paths(self, names: Iterable[str]) -> list[str]:
        """The files of these tokens. Raises ShunterError if one has not been made."""
        if missing := [name for name in names if name.lower() not in self._made]:
            raise ShunterError(f"there is no IDTOKEN {missing[0]}")
        return [self._recipes[name.lower()].path for name in names]

    def delete_unlisted(self, successor: "Tokens") -> None:
        """Delete the files of the tokens that `successor`, from a reloaded configuration, does not have."""
        kept = {recipe.path for recipe in successor._recipes.values()}
        for recipe in map(self._recipes.__getitem__, self._made):
            if recipe.path not in kept:
                with suppress(OSError, ShunterError), recipe.account.acting():
                    os.unlink(recipe.path)
