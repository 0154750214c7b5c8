"""Library functions to load or check a configuration, read and write ads, and evaluate expressions.

Problems are raised as ShunterError, where the internal functions behind these only report them.
"""

import os
from collections.abc import Iterable, Iterator
from typing import TextIO

from shunter.cache import Cache
from shunter.classad.ad import Ad
from shunter.classad.eval import evaluation
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.scope import weigh_code
from shunter.classad.formats import files
from shunter.classad.syntax.parser import parse
from shunter.classad.values import Value
from shunter.diagnostics import Finding
from shunter.release import parse_release
from shunter.routing import loading
from shunter.routing.router import Router, RouterKind
from shunter.sources import Sources, path_list

_Paths = str | os.PathLike[str] | loading.Paths
_compiled = Cache(lambda text: compile_expression(parse(text)), weigh_code)


def load_router(
    *paths: _Paths,
    defaults: bool = True,
    allow_commands: bool = False,
    strict: bool = True,
    router: RouterKind | None = None,
    htcondor: str | None = None,
) -> Router:
    """Load a `Router` from configuration files and config.d folders; with none, from the installed CE.

    With `defaults`, the files are read over the built-in CE defaults. Raises RefusedError if HTCondor would
    drop part of the configuration; without `strict`, that part is dropped here too.

    `router` is whose matching to follow, "htcondor" or "shunter"; by default, the one that `JOB_ROUTER`
    names. `htcondor` is the release to follow, such as "25.0"; by default the installed one, else the newest
    known.
    """
    listed = [path for given in paths for path in path_list(given)]
    loaded = loading.load_router(listed, defaults, allow_commands, sources=_sources(htcondor), kind=router)
    return loaded.refuse_if_broken() if strict else loaded


def check(
    paths: _Paths = (),
    *,
    defaults: bool = True,
    allow_commands: bool = False,
    jobs: _Paths = (),
    slots: _Paths = (),
    notes: bool = False,
    router: RouterKind | None = None,
    htcondor: str | None = None,
) -> list[Finding]:
    """Return the findings of `shunter check` for a configuration: errors first, and then in reading order.

    `jobs` and `slots` name files of sample job and slot ads, and `notes` includes findings of the lowest
    severity. The other arguments are as for `load_router`. A configuration that can't be read gives one
    finding; a path that doesn't exist, or an unreadable sample, raises ShunterError.
    """
    # The rules take longer to import than the rest of the library.
    from shunter.daemon.startup.preflight import setting_findings
    from shunter.lint.checking import Checker
    from shunter.lint.sample_files import SampleFiles

    samples = SampleFiles(path_list(jobs), path_list(slots))
    sources = _sources(htcondor)
    checker = Checker(defaults, allow_commands, samples, notes, sources, [setting_findings], router)
    return checker.check(path_list(paths))


def _sources(htcondor: str | None) -> Sources:
    return Sources(release=parse_release(htcondor) if htcondor else None)


def read_ads(path: str | os.PathLike[str]) -> Iterator[Ad]:
    """The ads in a file of any format, just as they are. Raises ShunterError on reaching a bad one."""
    yield from files.require_ads(os.fspath(path))


def write_ads(ads: Iterable[Ad], stream: TextIO, format: str = "long") -> None:
    """Print ads to a stream. `format` is long, new, json, jsonl or xml."""
    with files.AdWriter(stream, format) as writer:
        for ad in ads:
            writer.write(ad)


def evaluate(expression: str, ad: Ad | None = None, target: Ad | None = None) -> Value:
    """Evaluate a ClassAd expression, written in new syntax, with `ad` as MY and `target` as TARGET.

    Raises ShunterError if it is malformed or circular.
    """
    return evaluation.evaluate(_compiled[expression], ad, target)
