"""Render the results of route tests as JUnit XML, with one suite for each file."""

import re
from typing import NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from shunter.diagnostics import Span

_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"


class JUnitCase(NamedTuple):
    """A test case in a JUnit report. If it failed, `failure` says how in one line, and `details` in full."""

    name: str
    span: Span
    seconds: float
    failure: str = ""
    details: str = ""


def write_junit(path: str, records: list[JUnitCase]) -> None:
    """Write the report to `path`."""
    root = Element("testsuites", _totals(records), name="shunter test")
    suites: dict[str, list[JUnitCase]] = {}
    for record in records:
        suites.setdefault(_legal(record.span.file), []).append(record)
    for file, members in suites.items():
        suite = SubElement(root, "testsuite", _totals(members), name=file)
        for record in members:
            place = {"classname": file, "file": file, "line": str(record.span.line)}
            case = SubElement(
                suite, "testcase", place, name=_legal(record.name), time=f"{record.seconds:.6f}"
            )
            if record.failure:
                SubElement(case, "failure", message=_legal(record.failure)).text = _legal(record.details)
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _totals(records: list[JUnitCase]) -> dict[str, str]:
    failures = sum(bool(record.failure) for record in records)
    seconds = sum(record.seconds for record in records)
    return {"tests": str(len(records)), "failures": str(failures), "errors": "0", "time": f"{seconds:.6f}"}


def _legal(text: str) -> str:
    return re.sub(_NOT_XML, "\ufffd", text)
