"""Random expressions parse, print and evaluate as in HTCondor."""

import random
import re
import time
from collections import Counter
from contextlib import suppress

import pytest

from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.eval.functions.registry import FUNCTION_NAMES
from shunter.classad.eval.usermap import UserMap
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.nodes import ELVIS, LOOSE_ELVIS, Binary, Call, Unary, walk
from shunter.classad.syntax.parser import PRECEDENCE, ParseError, parse
from shunter.classad.syntax.printer import format_value
from shunter.release import Change, default_release
from tests.classad.eval.test_evaluation import VALUES
from tests.classad.random_expressions import AD, USER_MAP, random_expressions
from tests.classad.support import cases, read_ad
from tests.reference import tools

# SET reads old string escapes and EVALSET new ones. Ads print in old syntax, and unparse() in new.
RULES = """\
EVALSET R1 $(MY.Text)
SET R2 $(MY.Text)
EVALSET R3 R2
EVALSET R4 unparse(R2)
SET R5 0
"""
RESULTS = ["R1", "R2", "R3", "R4"]


def reference_results(scratch, texts, zone):
    (scratch / "rules").write_text(RULES + "".join(f"DELETE {name}\n" for name in [*read_ad(AD), "Text"]))
    (scratch / "map").write_text(USER_MAP)
    (scratch / "ads").write_text(
        "".join(f"{AD}\nText = {format_value(text, old=True)}\n\n" for text in texts)
    )
    config = tools.root_config(
        scratch, f"XFORM_CLASSAD_USER_MAP_NAMES = groups\nCLASSAD_USER_MAPFILE_groups = {scratch}/map\n"
    )
    arguments = "-rules", scratch / "rules", "-in", scratch / "ads", "-out", scratch / "out"
    tools.run("condor_transform_ads", *arguments, config=config, env={"TZ": zone})
    *ads, _ = (scratch / "out").read_bytes().decode("utf-8", "surrogateescape").split("R5 = 0\n\n")
    assert len(ads) == len(texts), f"the reference stopped at or after {texts[len(ads)]}"
    fields = [re.split(r"(?m)^(R\d) = ", ad)[1:] for ad in ads]
    return [
        {name: text[:-1].replace("\n", "\\n") for name, text in zip(parts[::2], parts[1::2], strict=True)}
        for parts in fields
    ]


def our_results(text, base, context):
    ad = base.copy()
    ad.set("Text", text)

    def evalset(name, source):
        with suppress(ParseError, EvaluationError):
            ad.set(
                name,
                evaluate(compile_expression(parse(source, prefix=True), detached=True), ad, context=context),
            )

    evalset("R1", text)
    with suppress(ParseError):
        ad.set_node("R2", parse(text, old=True, lenient=True))
    evalset("R3", "R2")
    evalset("R4", "unparse(R2)")
    return {name: ad.text(name) for name in RESULTS if name in ad}


def compare(scratch, texts, zone="UTC"):
    """Our results, once they are found equal to the reference's."""
    theirs = reference_results(scratch, texts, zone)
    base, context = read_ad(AD), Context({"groups": UserMap.parse(USER_MAP, "map")})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        ours = [our_results(text, base, context) for text in texts]
    time.tzset()
    differences = [
        f"{text}  {name}: ours {a.get(name)!a}, theirs {b.get(name)!a}"
        for text, a, b in zip(texts, ours, theirs, strict=True)
        for name in [name for name in RESULTS if a.get(name) != b.get(name)][:1]
    ]
    if differences:
        pytest.fail(f"{len(differences)} differ:\n" + "\n".join(sorted(differences, key=len)[:40]))
    return ours


def outermost(node):
    match node:
        case Call(name):
            return name.lower()
        case Unary(op):
            return f"prefix {op}"
        case Binary(op):
            return op
    return type(node).__name__


def test_random_expressions(scratch):
    texts = list(dict.fromkeys(random_expressions(seed=1, count=32_000)))
    results = compare(scratch, texts)
    evaluated = [(text, result["R1"]) for text, result in zip(texts, results, strict=True) if "R1" in result]
    assert len(evaluated) >= 20_000
    # An `error` is easy to agree on, so each operator and function must also give real values.
    useful = [parse(text, prefix=True) for text, value in evaluated if value not in ("error", "undefined")]
    assert len(useful) >= 12_000
    used = Counter(outermost(node) for tree in useful for node in walk(tree))
    is_tight = default_release().has(Change.SPACED_ELVIS_IS_TIGHT)
    wanted = [
        *map(str.lower, FUNCTION_NAMES),
        *PRECEDENCE,
        *(f"prefix {op}" for op in "-+!~"),
        *(ELVIS, LOOSE_ELVIS, "Conditional", "Subscript", "ListNode", "Record", "Reference", "Parenthesized"),
    ]
    assert [name for name in wanted if used[name] < 10] in ([], [LOOSE_ELVIS] * is_tight)


def test_times_in_a_zone_with_summer_time(scratch):
    texts = [text for text in random_expressions(seed=2, count=8000) if re.search(r"Time|get[A-Z]", text)]
    assert len(compare(scratch, texts, zone="CET-1CEST,M3.5.0,M10.5.0/3")) >= 1500


def test_token_soup(scratch):
    """The two parsers accept and refuse the same text."""
    words = "1 0 08 010 0x1 .5 e E1 a is true ?: =?= =!= // /* */ f( \"s\" 'n'"
    tokens = [*"()[]{},;.?:-+!=<>&|/*'\"\\ ", *words.split()]
    rng = random.Random(3)
    texts = ["".join(rng.choices(tokens, k=rng.randint(1, 6))) for _ in range(12_000)]
    # The transform language would read these starts and ends itself.
    texts = [text for text in texts if text == text.strip() and text[0] not in "=,"]
    # HTCondor's lexer takes `..5`, `-0x1` and `0x1.5` for numbers by accident. Shunter refuses them.
    odd = [text for text in texts if re.search(r"\.\.\d|-0x|0x\w*\.", text)]
    base = read_ad(AD)
    refused = our_results("(", base, Context())
    for text, theirs in zip(odd, reference_results(scratch, odd, "UTC"), strict=True):
        assert our_results(text, base, Context()) in (theirs, refused), text
    results = compare(scratch, [text for text in texts if text not in odd])
    assert sum("R2" in result for result in results) >= 500
    assert sum("R2" not in result for result in results) >= 5000


def test_the_values_that_the_unit_tests_expect(scratch):
    texts, expected = zip(*cases(VALUES), strict=True)
    assert [result["R1"] for result in compare(scratch, texts)] == list(expected)
