"""Keep one finding for each cause, so that the answer is not buried under its consequences."""

from collections import defaultdict
from collections.abc import Iterable

from shunter.diagnostics import Code, Finding, Fix, Span
from shunter.text import counted, listing

_PASTED = "pasted-characters"
# These may be mere effects of anything else that is wrong on their line.
_EFFECTS = frozenset(
    (
        "bad-condition",
        "bad-value",
        "constant-condition",
        "fractional-request",
        "job-text",
        "no-destination",
        "target-undefined",
        "transform-fails",
    )
)
# These symptoms add something to their cause.
_TELLING = ("bad-result", "job-refused", "unrouted-job")
# These already say that a job misses its route.
_MISSES = ("case-only-miss", "near-miss-value", "proxy-only", "not-listed")
# After one of these, the rest of the line can't be judged.
UNREADABLE = ("bad-policy", "bad-statement", "bad-value", "route-dropped", "statement-dropped")
_GARBLED = (*UNREADABLE, "old-prefix")
# These point at the head of a route, and have nothing to do with each other.
_ABOUT_ROUTES = frozenset(
    (
        "cores-not-forwarded",
        "memory-not-forwarded",
        "needs-targetuniverse",
        "shadowed-route",
        "stock-gpu-test",
        "not-listed",
    )
)


def one_for_each_cause(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings without those that repeat, or follow from, an earlier one on the same line."""
    by_line: dict[tuple[str, int] | None, list[Finding]] = defaultdict(list)
    for finding in findings:
        kept = by_line[finding.span[:2] if finding.span else None]
        if (
            kept
            and _is_stray_character(kept[0])
            and finding.rule in UNREADABLE
            and finding.severity == "error"
        ):
            kept[0] = kept[0]._replace(severity="error", notes=finding.notes)
        elif kept and finding.severity == "error" and _is_refusal_of(kept[0], finding):
            # The daemon refuses a value that a rule only warns of. The rule has the better repair.
            kept[0] = kept[0]._replace(severity="error")
        elif not any(_hides(earlier, finding) for earlier in kept):
            kept.append(finding)
            for span, _ in (
                finding.related if finding.severity == "error" and finding.rule in UNREADABLE else ()
            ):
                by_line[span[:2]].append(finding)
    return _without_follow_ups(list(dict.fromkeys(finding for kept in by_line.values() for finding in kept)))


def _is_refusal_of(earlier: Finding, later: Finding) -> bool:
    """Whether `later` is the daemon's verdict on what `earlier`, on the same line, has already found."""
    if (earlier.rule, later.rule) == ("listed-undefined", "daemon-setting"):
        return True
    return earlier.span == later.span and later.rule in (earlier.rule, "daemon-setting")


def _is_stray_character(finding: Finding) -> bool:
    """Whether it is about a pasted character that Shunter cannot read past, such as a curly quote."""
    edits = finding.fix.edits if finding.rule == "pasted-characters" and finding.fix else ()
    return any(edit.text.strip() for edit in edits)


def _hides(earlier: Finding, later: Finding) -> bool:
    """Whether `later` would only repeat `earlier`, or be a consequence of it."""
    if earlier.span is None or later.span is None or earlier.severity == "note" != later.severity:
        return earlier == later
    if earlier.rule == later.rule:
        return earlier.span == later.span
    if later.severity == "error":
        return False
    if earlier.rule == "pasted-characters":
        return _is_stray_character(earlier)
    if earlier.rule in _GARBLED or later.rule in _EFFECTS:
        return not (earlier.rule == "requirements-equals" and later.rule == "target-undefined")
    return overlap(earlier.span, later.span) and not {earlier.rule, later.rule} & _ABOUT_ROUTES


def overlap(one: Span, other: Span) -> bool:
    """Whether two spans on one line share a column."""
    return one.column < other.column + other.length and other.column < one.column + one.length


def _without_follow_ups(findings: list[Finding]) -> list[Finding]:
    """Replace "no route is listed" with the finding that says why none is."""
    causes = [each for each in findings if each.code is Code.ROUTE_LEFT_UNLISTED]
    if not causes or not any(each.rule == "no-routes" for each in findings):
        return findings
    note = "no route is listed, so HTCondor would route no job at all"
    first = causes[0]._replace(severity="error", notes=(note,))
    return [first if each is causes[0] else each for each in findings if each.rule != "no-routes"]


def with_symptoms(findings: list[Finding], symptoms: Iterable[Finding]) -> list[Finding]:
    """Merge `symptoms`, the findings about sample jobs, into the findings about the configuration.

    A symptom on a line that already has an error or a warning becomes a note on that finding, or is dropped.
    """
    kept = list(findings)
    faults = [(at, each) for at, each in enumerate(kept) if each.severity != "note"]
    causes = {line: at for at, each in reversed(faults) for line in _lines(each)}
    has_errors = any(each.severity == "error" for _, each in faults)
    has_misses = any(each.rule in _MISSES for _, each in faults)
    illustrated: set[int] = set()
    for symptom in symptoms:
        cause = next((causes[line] for line in _lines(symptom) if line in causes), None)
        if any((each.rule, each.span) == (symptom.rule, symptom.span) for each in kept[len(findings) :]):
            continue
        if has_errors and symptom.rule in ("unrouted-job", "unused-route"):
            continue
        if cause is None and not (has_misses and symptom.rule == "unrouted-job"):
            kept.append(symptom)
            # One line lists all the routes, and each may have a finding there.
            if symptom.severity != "note" and symptom.rule != "unused-route":
                causes |= dict.fromkeys(_lines(symptom), len(kept) - 1)
                illustrated.add(len(kept) - 1)
        elif cause is not None and cause not in illustrated and symptom.rule in _TELLING:
            illustrated.add(cause)
            kept[cause] = kept[cause]._replace(notes=(symptom.message, *kept[cause].notes))
    return kept


def _lines(finding: Finding) -> list[tuple[str, int]]:
    return [span[:2] for span in (finding.span, *(span for span, _ in finding.related)) if span]


def with_pasted_characters_merged(findings: list[Finding]) -> list[Finding]:
    """Merge each file's `pasted-characters` findings into one finding with a single fix.

    These report characters such as curly quotes, copied from mail or a web page. The same file's findings
    about wrapped lines become a note on the merged one. Other findings are returned unchanged.
    """
    by_file: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.span and finding.fix and (finding.rule == _PASTED or finding.code is Code.WRAPPED_LINE):
            by_file[finding.span.file].append(finding)
    merged: dict[Finding, Finding | None] = {}
    for group in by_file.values():
        if pasted := [each for each in group if each.rule == _PASTED]:
            first = min(pasted, key=lambda each: (each.severity != "error", not each.notes))
            merged |= dict.fromkeys(group) | {
                first: _merged(first, pasted, [e for e in group if e.rule != _PASTED])
            }
    return [kept for each in findings if (kept := merged.get(each, each))]


def _merged(first: Finding, pasted: list[Finding], wrapped: list[Finding]) -> Finding:
    fixes = [each.fix for each in pasted if each.fix]
    lines = sorted({edit.span.line for fix in fixes for edit in fix.edits})
    notes = [
        f"the file has pasted characters on {counted(len(lines), 'line')}, from {lines[0]} to {lines[-1]}"
    ]
    notes *= len(lines) > 1
    if wrapped:
        numbers = sorted(each.span.line for each in wrapped if each.span)
        notes.append(f"lines were also wrapped or spaced out, at {listing(list(map(str, numbers)))}")
    # The wrapped lines are found again once the characters are repaired.
    fix = Fix(tuple(edit for each in fixes for edit in each.edits), all(each.safe for each in fixes))
    return first._replace(
        severity="error" if wrapped else first.severity, notes=(*first.notes, *notes), fix=fix
    )
