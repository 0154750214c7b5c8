"""What is done with each input. A ShunterError is a proper answer; any other exception is a fault."""

import contextlib
import random
import re
from itertools import islice

from shunter.classad.ad import Ad, ExactLine, line_node, make_line
from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.formats.files import FORMATS, read_ads
from shunter.classad.formats.lines import parse_line
from shunter.classad.syntax.parser import parse
from shunter.classad.syntax.printer import format_value, unparse
from shunter.config.loader import ConfigReader
from shunter.daemon.health import ConfigState, Health
from shunter.daemon.schedd.queuelog import QueueLog
from shunter.daemon.startup.configuration import restored_router
from shunter.daemon.startup.saved import decode, encode
from shunter.diagnostics import ShunterError
from shunter.routing.loading import router_from
from shunter.submit.host import Submitter
from shunter.submit.reader import read_submit
from shunter.transform.trace import Trace
from tests.classad.formats.conversions import CONVERSIONS, check
from tests.classad.formats.reading import entries, printed
from tests.fuzz import sandbox
from tests.fuzz.seeds import JOB, SECOND_PART
from tests.transform.harness import BARE, job

_NOW = 1_700_000_000
_SUBMITTER = Submitter("ada", "ce.example.org", "/home/ada", _NOW)
_OTHER_FILES = {"items": b"a, 1\nb, 2\n", "map": b"* /^(a.*)$/ \\1\n* bob b\n"}


def run(target, data):
    """The file `first` is the input up to SECOND_PART, and the file `second` is the rest."""
    first, _, second = data.partition(SECOND_PART.encode())
    random.seed(0)
    with sandbox.only(_OTHER_FILES | {"first": first, "second": second}):
        globals()[f"_{target}"](*(part.decode("utf-8", "surrogateescape") for part in (first, second)))


def _refusal():
    return contextlib.suppress(ShunterError)


def _check_lines(ad):
    """Each line of an ad is one line, can be written out, and reads back as itself."""
    for key, line in ad.pairs():
        assert "\n" not in line, line
        line.encode("utf-8", "surrogateescape")
        if type(line) is not ExactLine:
            line_node(line)
            assert parse_line(line) == (key, line), line


def _classad(text, expression):
    _ad_file(text)
    _similar_attributes(expression)
    for old in (False, True):
        try:
            node = parse(expression, old=old)
        except ShunterError:
            continue
        spelt = unparse(node)
        # As in HTCondor, an extreme time is printed unreadably, and `? :` as the tighter `?:`.
        if "Time(" not in spelt and "'? :'" not in repr(node):
            assert _loosely(unparse(parse(spelt))) == _loosely(spelt), spelt
        assert line_node(make_line("X", node)) == node, spelt
        with _refusal():
            format_value(evaluate(compile_expression(node), _JOB, _JOB, Context(clock=lambda: _NOW)))


def _similar_attributes(text):
    """From the second on, these are converted by their shape."""
    for reading, _ in CONVERSIONS.values():
        for digit in "123":
            check(reading, "A" + reading.separator + re.sub("[1-9]", digit, text))


def _loosely(spelt):
    """The operation `- 0` prints as ` -0`, which reads as the literal 0."""
    return re.sub("-+0", "0", spelt.replace(" ", ""))


def _ad_file(text):
    with _refusal():
        list(read_ads("first"))
    ads = [entry.ad for entry in entries(text) if entry.ad]
    for ad in ads:
        _check_lines(ad)
    if ads:
        format = FORMATS[len(text) % len(FORMATS)]
        output = printed(ads, format)
        # Later rounds are converted by their likeness to the first, and small blocks need refilling.
        again = [entry.ad for entry in entries(printed(ads * 3, format), block=97)]
        assert again == [entry.ad for entry in entries(output)] * 3, format


def _config(text, included):
    reader = ConfigReader("JOB_ROUTER")
    with _refusal():
        reader.read_path("first")
        reader.read_local_sources()
    for definition in reader.config.definitions():
        definition.value.span()
        with _refusal():
            reader.config.get(definition.name)
    with _refusal():
        router_from(reader.config).route(_JOB)


def _transform(statements, attributes):
    reader, ad = ConfigReader("JOB_ROUTER"), job()
    for line in attributes.split("\n"):
        with _refusal():
            ad.set_line(*parse_line(line))
    try:
        reader.read_text(f"JOB_ROUTER_TRANSFORM_Tested @=end\n{statements}\n@end\n{BARE}", "site.conf")
        router = router_from(reader.config, lambda: _NOW)
    except ShunterError:
        return
    router.context.randomness = lambda: 0.5
    # What the router remembers of one job must not leak into the next.
    for each in (ad, _JOB, ad):
        before = each.copy()
        quick, traced = _routed(router, each, None), _routed(router, each, Trace())
        assert each == before
        assert (quick.ad, quick.reason) == (traced.ad, traced.reason)
        _check_lines(quick.ad or Ad())


def _routed(router, ad, trace):
    random.seed(0)
    return router.route(ad, trace)


def _submit(text, included):
    jobs = []
    with _refusal():
        jobs += islice(read_submit(text, "first", complete=True, submitter=_SUBMITTER), 4)
    for each in jobs:
        _check_lines(each.ad)


def _saved(text, unused):
    """Whatever `decode` lets through can be written again, and loads or is refused."""
    try:
        saved = decode(text.encode("utf-8", "surrogateescape"))
    except ValueError:
        return
    assert encode(decode(encode(saved))) == encode(saved)
    Health(0, saved.loaded, ConfigState.STALE).config_summary.encode()
    # A command whose output was not recorded would be run, which the sandbox forbids.
    with _refusal(), contextlib.suppress(sandbox.EscapeError):
        restored_router(saved.answers).route(_JOB)


def _queuelog(text, unused):
    data = text.encode("utf-8", "surrogateescape")
    assert _followed(data, len(data) + 1) == _followed(data, 1 + len(data) % 23)


def _followed(data, block):
    log = QueueLog("job_queue.log")
    for start in range(0, len(data), block):
        log.feed(data[start : start + block])
    ads = {job: log.ad(job) for job in log.take_changes() if job in log}
    for ad in ads.values():
        for line in ad.all_lines():
            line_node(line)
    return ads


_JOB = job(JOB)
