"""With a job's values fixed, the encoding of an expression has the engine's value and no other."""

import random
import time

import pytest

from shunter.classad.eval.compiler import compile_expression
from shunter.classad.eval.evaluation import evaluate
from shunter.classad.eval.functions.registry import FUNCTION_NAMES, find_function
from shunter.classad.eval.operators import BINARY, UNARY
from shunter.classad.limits import EvaluationError
from shunter.classad.syntax.parser import parse
from shunter.routing.loading import load_router
from shunter.smt.expressions import Evaluator
from shunter.smt.inputs import UnknownJob
from shunter.smt.opaque import is_case
from shunter.smt.solver import Solver
from shunter.smt.state import Placeholders, State
from shunter.smt.values import FAILED, constant
from tests.smt.support import BOUNDARY_VALUES, ROUNDS, ad_of, is_possible, pinned

MAPS = r"""
JOB_ROUTER_CLASSAD_USER_MAP_NAMES = M P
CLASSAD_USER_MAP_PREFIX_P = true
CLASSAD_USER_MAPDATA_M @=end
* a one
* /^cms[0-9]+$/ cms,b
* /^(u)@(.*)/ \2
* /B/i two
* ab never
other A three
@end
CLASSAD_USER_MAPDATA_P @=end
* c short
* cms0 long
* cm middle
@end
"""
CONSTANTS = [
    "0",
    "1",
    "-1",
    "3",
    "6",
    "0.5",
    "0.0",
    '"a"',
    '"Cms"',
    '""',
    "true",
    "undefined",
    "error",
    "{1}",
]
EXACT = [
    *(f"x {op} y" for op in [*BINARY, "&&", "||", "?:"]),
    *(f"x {op} K" for op in BINARY),
    *(f"K {op} x" for op in BINARY),
    *(f"{op}x" for op in UNARY),
    *(
        f"{name}(x)"
        for name in [
            "int",
            "real",
            "bool",
            "string",
            "floor",
            "ceiling",
            "round",
            "size",
            "toLower",
            "toUpper",
            "debug",
        ]
    ),
    *(
        f"is{name}(x)"
        for name in ["Undefined", "Error", "String", "Integer", "Real", "Boolean", "List", "ClassAd"]
    ),
    *("x ? y : K", "ifThenElse(x, K, y)", "x && y || K", "!(x || y) && K", "x * 1.1 > y", "x / y + K < 1"),
    *("strcat(x, K, y)", "join(x, y, K)", 'join(".", x, y)', "join(x, {y, K})", "join(x)", "join(K, x)"),
    *(
        "substr(x, y)",
        "substr(x, 1, y)",
        "substr(x, -2, K)",
        "strcmp(x, y)",
        "stricmp(x, K)",
        "stricmp(x, y)",
    ),
    *('toLower(x) =?= "cms"', 'toUpper(x) < "B"', 'regexp("^C", toUpper(x))', "toLower(x) =?= y"),
    *('member(x, {"cms", 1, 2.5, true})', "member(K, {x, y})", "member(x, y)", "identicalMember(x, {1, y})"),
    *(
        "min({x, y})",
        "max({x, 2.5, y})",
        "sum({x, y})",
        "max({x})",
        "min(x)",
        "size({x, y})",
        "quantize(x, y)",
    ),
    *('stringListMember(x, "a, cms")', 'stringListMember("cms", x)', 'stringListIMember("CMS", x, ",")'),
    *("stringListMember(x, y)", "stringListMember(K, x, y)", 'stringListIMember(x, "A;b", ";")'),
    *(
        'stringListsIntersect(x, "a,cms")',
        'stringListsIntersect("cms", x, ",")',
        "stringListsIntersect(x, y)",
    ),
    *(
        'regexp("^c.s$", x)',
        'regexp("c.s", x, "i")',
        "regexp(x, y)",
        'regexp("(", x)',
        'regexp("(a)\\\\1", x)',
    ),
    *('userMap("M", x)', 'userMap("M", x, y)', 'userMap("M", x, "B", y)', 'userMap("M.other", x)'),
    *('userMap("P", x)', 'userMap("None", x, 1, y)', 'userMap(x, "a")'),
    *('{1, "a"}[x]', "[a = 1; cms = 2.5][x]", "x[0]", "x[y]", "splitUserName(x)[0]", "unparse(x)"),
    *("mergeEnvironment(x, y)", "pow(x, y)", "TARGET.x ?: MY.y"),
]
# These have an unknown value for some jobs. That must never exclude the true one.
APPROXIMATE = [
    "x.a",
    "relTime(x) > relTime(y)",
    'eval("x + 1")',
    "{x, y}[0]",
    "[a = x].a",
    "split(x) =?= y",
    "join({{x}})",
    "userHome(x)",
]


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    file = tmp_path_factory.mktemp("maps") / "maps.conf"
    file.write_text(MAPS)
    return load_router([file], clock=lambda: 1_800_000_000)


def compare(router, template, jobs, *, is_exact):
    generator, job = random.Random(template), UnknownJob()
    solver, state = (
        Solver(job, 10),
        State(job, Placeholders(), router.config, router.context),
    )
    # Only a proof can fail the first assertion, and a search for a job that exists may take long.
    hasty, timeouts = Solver(job, 0.2), 0
    for _ in range(jobs):
        text = template.replace("K", generator.choice(CONSTANTS))
        ad = ad_of(x=generator.choice(BOUNDARY_VALUES), y=generator.choice(BOUNDARY_VALUES))
        try:
            expected = constant(evaluate(compile_expression(parse(text)), ad, None, router.context))
        except EvaluationError:
            expected = FAILED
        is_right = is_case(Evaluator(state, None).value(parse(text)), expected)
        fixed = pinned(job, ad, "xy")
        assert is_possible(hasty, fixed & is_right), f"{text} on {ad!r} cannot be {expected.data!r}"
        if is_exact and not is_undetermined(text, ad):
            deadline = time.process_time() + solver.seconds
            if is_possible(solver, fixed & ~is_right):
                assert time.process_time() > deadline, f"{text} on {ad!r} may be other than {expected.data!r}"
                timeouts += 1
    # On strings Z3 is now and then very slow, by chance. An inexact encoding shows as a quick failure.
    assert timeouts <= jobs // 8


def is_undetermined(text, ad):
    """The terms record neither how a list was made nor the sign of a zero."""
    operands = f"{text} {ad}"
    if ("=?=" in text or "=!=" in text or "identical" in text) and operands.count("{") > 1:
        return True
    return "/" in text and any(zero in operands for zero in (" 0", "false"))


@pytest.mark.parametrize("template", EXACT)
def test_the_encoding_gives_the_engines_value(router, template):
    compare(router, template, 8 * ROUNDS, is_exact=True)


@pytest.mark.parametrize("template", APPROXIMATE)
def test_what_is_not_modelled_may_have_the_engines_value(router, template):
    compare(router, template, 8 * ROUNDS, is_exact=False)


@pytest.mark.parametrize("name", [name for name in FUNCTION_NAMES if name != "random"])
def test_no_function_excludes_its_true_result(router, name):
    function = find_function(name)
    count = max(function.least, min(function.most or 2, 2) if function.most != 0 else 0)
    compare(router, f"{name}({', '.join('xyK'[:count])})", 3 * ROUNDS, is_exact=False)
