"""Findings for other programs: JSON, GitHub's workflow commands, and SARIF 2.1.0."""

import json
import os
from collections.abc import Callable
from typing import TextIO
from urllib.parse import quote

from shunter import __version__
from shunter.cli.render.findings import print_findings
from shunter.diagnostics import Finding, Span

_GITHUB_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_GITHUB_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_GITHUB_PROPERTY = {**_GITHUB_TEXT, **str.maketrans({":": "%3A", ",": "%2C"})}


def _dump(document: object, stream: TextIO) -> None:
    stream.write(json.dumps(document, indent=2) + "\n")


def _json(findings: list[Finding], stream: TextIO) -> None:
    records = [
        {
            "rule": finding.rule,
            "severity": finding.severity,
            "file": finding.span.file if finding.span else None,
            "line": finding.span.line if finding.span else None,
            "column": finding.span.column if finding.span else None,
            "message": "; ".join((finding.message, *finding.notes)),
            "help": finding.help,
        }
        for finding in findings
    ]
    _dump(records, stream)


def _whole_text(finding: Finding) -> str:
    remarks = [("note", note) for note in (finding.label, *finding.notes)] + [("help", finding.help)]
    return "\n".join([finding.message, *(f"{word}: {text}" for word, text in remarks if text)])


def _github(findings: list[Finding], stream: TextIO) -> None:
    for finding in findings:
        properties: dict[str, object] = {}
        if span := finding.span:
            properties = {"file": os.path.normpath(span.file), "line": span.line, "col": span.column}
            if span.length:
                properties["endColumn"] = span.column + span.length
        properties["title"] = finding.rule
        listed = ",".join(
            f"{key}={str(value).translate(_GITHUB_PROPERTY)}" for key, value in properties.items()
        )
        stream.write(
            f"::{_GITHUB_LEVELS[finding.severity]} {listed}::{_whole_text(finding).translate(_GITHUB_TEXT)}\n"
        )


def _artifact(span: Span) -> dict[str, str]:
    path = quote(os.fsencode(os.path.normpath(span.file)))
    return {"uri": f"file://{path}" if os.path.isabs(span.file) else path}


def _location(span: Span) -> dict[str, object]:
    region = {"startLine": span.line, "startColumn": span.column}
    if span.length:
        region["endColumn"] = span.column + span.length
    return {"physicalLocation": {"artifactLocation": _artifact(span), "region": region}}


def _result(finding: Finding, rules: list[str]) -> dict[str, object]:
    return {
        "ruleId": finding.rule,
        "ruleIndex": rules.index(finding.rule),
        "level": finding.severity,
        "message": {"text": _whole_text(finding)},
        "locations": [_location(finding.span)] if finding.span else [],
        "relatedLocations": [
            {"id": number, **_location(span), "message": {"text": label}}
            for number, (span, label) in enumerate(finding.related)
        ],
    }


def _sarif(findings: list[Finding], stream: TextIO) -> None:
    from shunter.lint.pages import pages

    names = sorted({finding.rule for finding in findings})
    rules = [
        {"id": name, "shortDescription": {"text": page.summary}, "help": {"text": page.markdown()}}
        if (page := pages().get(name))
        else {"id": name}
        for name in names
    ]
    run = {
        "tool": {"driver": {"name": "shunter", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, names) for finding in findings],
    }
    _dump(
        {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]},
        stream,
    )


FORMATS: dict[str, Callable[[list[Finding], TextIO], None]] = {
    "text": print_findings,
    "json": _json,
    "github": _github,
    "sarif": _sarif,
}
