"""Transform ads as condor_transform_ads does, with its flags.

Other words are input files (- is stdin), or KEY=VALUE to set a variable. The configuration comes from
CONDOR_CONFIG. Formats are long, new, json, jsonl and xml; an input's format is detected.
"""

import os
import sys
from contextlib import ExitStack
from itertools import chain

from shunter.classad.formats.files import FORMATS, AdWriter, detect_format, read_ads, read_entries
from shunter.classad.formats.stream import Entry, Source
from shunter.cli.flags import Flag, Flags
from shunter.cli.options import SkippedStatements
from shunter.cli.outputs import open_output
from shunter.cli.render.findings import report
from shunter.cli.render.terminal import buffer_stdout, printable, with_progress
from shunter.cli.render.trace_log import print_steps
from shunter.config.loader import ConfigReader, htcondor_root, load_installed
from shunter.config.syntax import is_macro_name
from shunter.config.table import Config
from shunter.diagnostics import RefusedError, ShunterError
from shunter.routing.maps import context_for
from shunter.transform.loops import TransformLoop
from shunter.transform.rulefiles import CONFIG_SCHEME, Rules
from shunter.transform.run import Run, TransformError
from shunter.transform.trace import Trace

EXAMPLE = "shunter transform-ads -rules my.rules jobs.ads"
FLAGS = [
    Flag("verbose", 1, "print each statement as it runs"),
    Flag("terse", 3, "undo -verbose"),
    Flag("debug", 2, "accepted; it adds nothing"),
    Flag("rules", 1, "apply a rules file; - is stdin, and config://NAME a setting", "FILE"),
    Flag("jobtransforms", 4, "apply these JOB_TRANSFORM_ settings", "NAMES"),
    Flag("jobroute", 4, "apply this JOB_ROUTER_ROUTE_ setting", "NAME"),
    Flag("in", 1, "may stand before an input file"),
    Flag("out", 1, "write the ads here; -out:FORMAT picks a format, -out:auto that of the input", "FILE"),
    Flag("long", 1, "accepted; the input's format is detected"),
    Flag("json", 2, "likewise"),
    Flag("xml", 3, "likewise"),
    Flag("convertoldroutes", 4, "print old routes as transforms; -convert:file FILE reads that file"),
]
_SUBSYSTEM = "XFORM"
_RULE_FLAGS = {
    "rules": "",
    "jobtransforms": f"{CONFIG_SCHEME}JOB_TRANSFORM_%s/",
    "jobroute": f"{CONFIG_SCHEME}JOB_ROUTER_ROUTE_%s/",
}


def run(flags: Flags) -> int:
    """Run the command, and return its exit status."""
    if convert := flags.last("convertoldroutes"):
        from shunter.cli.commands.convert import run_for_stand_in

        return run_for_stand_in(convert.options, flags.words)
    paths = [word for word in flags.words if "=" not in word or os.path.exists(word)]
    loop = _load_rules(flags, paths)
    if not paths:
        raise ShunterError("no file of ads is named", help="name one, or - for stdin")
    first = Source.open(paths[0])
    entries = chain(read_entries(first), chain.from_iterable(map(read_ads, paths[1:])))
    output = flags.last("out")
    format = _format(output.options if output else "", first)
    loudness = [flag.name for flag in flags.given if flag.name in ("verbose", "terse")]
    buffer_stdout()
    with ExitStack() as stack:
        stream = sys.stdout
        if output and output.argument != "-":
            rules = [flag.argument for flag in flags.given if flag.name == "rules"]
            stream = stack.enter_context(open_output(output.argument, [*paths, *rules]))
        session = _Session(loop, stack.enter_context(AdWriter(stream, format)), loudness[-1:] == ["verbose"])
        for entry in with_progress(entries, "ads"):
            session.transform(entry)
    return session.status


def _configuration() -> Config:
    """The installed configuration or, since rules files need none, an empty one."""
    root = htcondor_root()
    if "CONDOR_CONFIG" in os.environ or os.path.exists(root):
        return load_installed(_SUBSYSTEM, root)
    reader = ConfigReader(_SUBSYSTEM, allow_commands=True)
    reader.apply_environment()
    return reader.config


def _load_rules(flags: Flags, paths: list[str]) -> TransformLoop:
    names = [_RULE_FLAGS[flag.name] + flag.argument for flag in flags.given if flag.name in _RULE_FLAGS]
    if not names:
        raise ShunterError("no rules are named", help="give `-rules`, `-jobtransforms` or `-jobroute`")
    if "-" in paths and "-" in names:
        raise ShunterError("the rules and the ads cannot both come from stdin", help="put one in a file")
    config = _configuration()
    findings = list(config.findings)
    context = context_for(config, findings)
    rules = Rules(config, context, findings)
    for name in names:
        rules.add(name)
    if any(finding.severity == "error" for finding in findings):
        raise RefusedError(findings)
    report(*findings)
    variables = dict(_variable(word) for word in flags.words if word not in paths)
    return TransformLoop(rules.transforms, variables, config, context)


def _variable(word: str) -> tuple[str, str]:
    name, _, value = map(str.strip, word.partition("="))
    if not is_macro_name(name):
        raise ShunterError(f"`{word}` is neither a file nor a KEY=VALUE")
    return name.lower(), value


def _format(options: str, first: Source) -> str:
    format = "long"
    for option in filter(None, options.lower().split(",")):
        if option not in (*FORMATS, "auto", "nosort"):
            raise ShunterError(f"`{option}` is not a format", help=f"the formats are {', '.join(FORMATS)}")
        if option != "nosort":
            format = detect_format(first.head) if option == "auto" else option
    return format


class _Session:
    """Transforms ads one by one. One that can't be read or transformed is reported, and the rest go on."""

    def __init__(self, loop: TransformLoop, writer: AdWriter, verbose: bool) -> None:
        self.status = 0
        self._loop = loop
        self._writer = writer
        self._skipped = SkippedStatements()
        self._new_trace = Trace if verbose else lambda: None

    def transform(self, entry: Entry) -> None:
        if entry.ad is None:
            assert entry.error
            report(entry.error.finding())
            self.status = 2
            return
        try:
            for run in self._loop.runs(entry.ad, self._new_trace):
                if run.skipped or run.trace:
                    self._remark(run, entry)
                self._writer.write(run.ad)
        except TransformError as error:
            note = f"the ad at {entry.file}:{entry.line} is left out"
            report(error.finding(error.rule)._replace(notes=(note,)))
            self.status = max(self.status, 1)

    def _remark(self, run: Run, entry: Entry) -> None:
        place = f"the ad at {entry.file}:{entry.line}"
        if run.trace:
            print(printable(f"# {place}"), file=sys.stderr)
            print_steps(run.trace, sys.stderr)
        self._skipped.report(run.skipped, place)
