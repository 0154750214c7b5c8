"""Tell a submit file from a file of ads, and both from HTCondor's other files."""

import re

from shunter.diagnostics import ShunterError, Span

_SIGNS = (
    # In a long-form ad, `queue` could only begin the assignment `queue = ...`.
    r"queue(?:[^\S\n]*$|[^\S\n]+[^\s=])",
    # No ad holds these. They show a submit file whose `queue` line is missing, or lies beyond the text given.
    r"(?:\+|my\.)\w+[^\S\n]*=",
    r"(?:executable|universe)[^\S\n]*=[^\S\n]*(?!undefined|true|false)[a-z./$]",
)
# Files that people give in place of jobs: a line that only they have, their kind, and what to give.
_EVENT_LOG = (
    "a job event log",
    "it has no job ads: give the submit file, or `condor_q -l` or `condor_history -l`",
)
_OTHER_FILES = (
    (r"(?m)^\ufeff?0\d\d \(\d+\.\d+\.\d+\) \d", *_EVENT_LOG),
    (r'"EventTypeNumber" ?[:>]', *_EVENT_LOG),
    (
        r"(?im)^\ufeff?[ \t]*+(?:JOB|NODE|FINAL|SPLICE|SUBDAG[ \t]+EXTERNAL|SUBMIT-DESCRIPTION)"
        r"[ \t]+[^\s=]+[ \t]+[^\s=]",
        "a DAG, not a submit file",
        "name the submit file of one node, and give its VARS as `NAME=value`",
    ),
)
_SAMPLE_SIZE = 1 << 14


def refuse_other_files(head: str, name: str) -> None:
    """Raise ShunterError if the file that begins with `head` is an event log or a DAG."""
    if "\nProcId = " in head:
        return
    for sign, kind, help in _OTHER_FILES:
        if found := re.search(sign, head[:_SAMPLE_SIZE]):
            raise ShunterError(f"this is {kind}", Span(name, head.count("\n", 0, found.start()) + 1), help)


def looks_like_submit_file(head: str) -> bool:
    """Whether a file that begins with `head` is a submit file. The more of the file, the surer the answer."""
    if head.lstrip("\ufeff \t\r\n").startswith(("[", "{", "<")):
        return False
    # Printed ads are spared the search.
    if "\nProcId = " in head and "\nQDate = " in head:
        return False
    return bool(re.search(rf"(?im)^\ufeff?[^\S\n]*+(?:{'|'.join(_SIGNS)})", head.replace("\r", "\n")))
