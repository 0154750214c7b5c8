"""Render the results of route tests as JUnit XML, with one suite for each file."""

import re
from collections.abc import Callable, Iterable
from itertools import groupby
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from shunter.routetests.verdicts import CaseResult

_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"


def write_junit(
    path: str, verdicts: list[CaseResult], details: Callable[[CaseResult], Iterable[str]]
) -> None:
    """Write the report to `path`. `details` gives the lines that explain a failure."""
    root = Element("testsuites", _totals(verdicts), name="shunter test")
    for file, group in groupby(verdicts, key=lambda verdict: _legal(verdict.case.span.file)):
        members = list(group)
        suite = SubElement(root, "testsuite", _totals(members), name=file)
        for verdict in members:
            place = {"classname": file, "file": file, "line": str(verdict.case.span.line)}
            case = SubElement(
                suite, "testcase", place, name=_legal(verdict.case.name), time=f"{verdict.seconds:.6f}"
            )
            if verdict.problems:
                failure = SubElement(case, "failure", message=_legal(verdict.problems[0].message))
                failure.text = _legal("\n".join(details(verdict)))
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _totals(verdicts: list[CaseResult]) -> dict[str, str]:
    failures = sum(bool(verdict.problems) for verdict in verdicts)
    seconds = sum(verdict.seconds for verdict in verdicts)
    return {"tests": str(len(verdicts)), "failures": str(failures), "errors": "0", "time": f"{seconds:.6f}"}


def _legal(text: str) -> str:
    return re.sub(_NOT_XML, "\ufffd", text)
