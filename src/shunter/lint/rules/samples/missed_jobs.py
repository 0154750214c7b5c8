"""Rules for route conditions that pass over jobs which they seem meant for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from shunter.analysis.def_use import CHOICE, Step, Use
from shunter.analysis.macro_ast import is_undefined
from shunter.classad.ad import Ad
from shunter.classad.syntax.nodes import Binary, Call, Literal, Node, Unary, operands, references, walk
from shunter.diagnostics import Finding, warning
from shunter.lint.samples import Probe, Sample
from shunter.lint.site import Site
from shunter.routing.route import Route

_LETTERS = re.compile("[A-Za-z]+")


def _route_conditions(site: Site) -> Iterator[tuple[Step, Route]]:
    for step in site.steps:
        if step.phase == CHOICE:
            yield from ((step, route) for route in site.routes_of(step) if step.subject is route.requirements)


def _passes_over(site: Site, route: Route, sample: Sample) -> bool:
    """Whether the job was tried against the route and went on."""
    if taken := sample.outcome.route:
        return site.stages[taken.transform].position > site.stages[route.transform].position
    return site.router.why_ineligible(sample.job) is None


def _parts(text: str) -> tuple[str, ...]:
    """The text and each of its words, since a pattern spells out only a part of a value."""
    return text, *_LETTERS.findall(text)


@lru_cache(maxsize=256)
def _words(step: Step) -> dict[str, tuple[str, Literal]]:
    """The words in the condition's strings, each with its literal, by their lower case."""
    return {
        word.lower(): (word, node)
        for node in step.value.strings()
        for word in (*re.split(r"[\s,]+", str(node.value)), *_parts(str(node.value)))
    }


def case_sensitive_tests(site: Site) -> Probe[tuple[Step, Route, str]]:
    """Build a search of the sample jobs for route conditions that fail only on a string's letter case.

    It yields the condition's step, the route and the attribute's name.
    """
    spellers: dict[str, dict[str, list[tuple[str, Step, Route]]]] = defaultdict(lambda: defaultdict(list))
    for step, route in _route_conditions(site):
        for name in dict.fromkeys(use.name.text for use in step.uses):
            for key, (word, _) in _words(step).items():
                spellers[name][key].append((word, step, route))

    def probe(sample: Sample) -> Iterator[tuple[Step, Route, str]]:
        for name, by_word in spellers.items():
            for part in _parts((sample.job.text(name) or "")[1:-1]):
                for word, step, route in by_word.get(part.lower(), ()):
                    if word != part and _case_miss(site, step, route, sample, name):
                        yield step, route, name

    return probe


def case_only_misses(site: Site) -> Iterator[Finding]:
    """Report a condition that a sample job fails only by upper and lower case."""
    firsts: dict[Step, Finding | None] = {}
    for (step, route, name), sample in site.witnesses(case_sensitive_tests).items():
        firsts.setdefault(step, _case_miss(site, step, route, sample, name))
    return filter(None, firsts.values())


def _case_miss(site: Site, step: Step, route: Route, sample: Sample, name: str) -> Finding | None:
    actual, words = (sample.job.text(name) or "")[1:-1], _words(step)
    parts = (part for part in _parts(actual) if words.get(part.lower(), (part,))[0] != part)
    if (part := next(parts, None)) is None or route.requirements is None:
        return None
    word, node = words[part.lower()]
    if not _passes_over(site, route, sample):
        return None
    respelt, wanted = sample.job.copy(), actual.replace(part, word)
    respelt.set(name, wanted)
    if not route.requirements.holds(respelt, site.router.context):
        return None
    call = step.value.parents.get(id(node))
    return warning(
        "case-only-miss",
        f'job {sample.label} misses route {route.name} only because its {name} is "{actual}", not "{wanted}"',
        step.value.part(node).span(),
        'a third argument of `"i"` makes `regexp` ignore case'
        if type(call) is Call and call.name.lower() == "regexp"
        else f'`({name} == "{wanted}") =?= true` ignores case, as `stringListIMember` does',
        label="compared with regard to case",
    )


def _proxy_tests(site: Site) -> Iterator[tuple[Route, Use]]:
    for step, route in _route_conditions(site):
        proxy = next((use for use in step.uses if use.key.startswith("my.x509")), None)
        if proxy and step.value.tree and _needs_proxy(step.value.tree):
            yield route, proxy


def routes_closed_to_tokens(site: Site) -> Probe[Route]:
    """Search the samples for routes that a job misses because it has a token and no proxy."""
    # Once some route tests tokens, the site has plainly decided where those jobs go.
    minds_tokens = any("authtoken" in use.key for step, _ in _route_conditions(site) for use in step.uses)
    tests = [] if minds_tokens else list(_proxy_tests(site))

    def probe(sample: Sample) -> Iterator[Route]:
        job, taken = sample.job, sample.outcome.route
        if ("AuthTokenIssuer" in job or "AuthTokenSubject" in job) and not (taken and taken.requirements):
            for route, proxy in tests:
                if (
                    proxy.name.text not in job
                    and _is_meant_for(route, job)
                    and _passes_over(site, route, sample)
                ):
                    yield route

    return probe


def _is_meant_for(route: Route, job: Ad) -> bool:
    """Whether a word that the route's condition asks for, such as a VO, is in the job's user or token."""
    identity = " ".join(job.string(name) or "" for name in ("Owner", "AuthTokenIssuer", "AuthTokenSubject"))
    nodes = walk(route.requirements.node) if route.requirements else ()
    texts = (node.value for node in nodes if type(node) is Literal and isinstance(node.value, str))
    words = {word for text in texts for word in _LETTERS.findall(text.lower()) if len(word) > 2}
    return not words or any(word in identity.lower() for word in words - {"role", "pilot", "org"})


def proxy_only_conditions(site: Site) -> Iterator[Finding]:
    """Report a route's condition that only a job with an X.509 proxy can meet."""
    for route, proxy in _proxy_tests(site):
        sample = site.witnesses(routes_closed_to_tokens).get(route)
        yield Finding(
            "proxy-only",
            "warning" if sample else "note",
            f"a job that comes with a token and no proxy cannot match route {route.name}",
            proxy.name.span(),
            "only a proxy gives this attribute",
            notes=(f"job {sample.label} has only a token, and {_fate(sample)}",) if sample else (),
            help="accept its AuthTokenIssuer or AuthTokenSubject as well",
        )


def _fate(sample: Sample) -> str:
    return f"goes to route {sample.outcome.route.name}" if sample.outcome.route else "is not routed"


def _needs_proxy(tree: Node) -> bool:
    def is_proxy_test(node: Node) -> bool:
        names = [each.name.lower() for each in references(node)]
        is_inverted = type(node) is Binary and node.op == "=!="
        holds_without = type(node) is Unary or is_inverted != _tests_absence(node)
        return bool(names) and all(name.startswith("x509") for name in names) and not holds_without

    return all(any(map(is_proxy_test, operands(option, "&&"))) for option in operands(tree, "||"))


def _tests_absence(node: Node) -> bool:
    is_call = type(node) is Call and node.name.lower() == "isundefined"
    return is_call or (type(node) is Binary and any(map(is_undefined, node.children())))
