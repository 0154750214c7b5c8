import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.config import limits
from shunter.config.conditions import ConditionError, condition_holds
from shunter.config.macros import expand, find_macros, substitute_self
from shunter.config.scope import MacroScope


class Scope(MacroScope):
    def __init__(self, **values):
        self.values = values
        self.unrepeatable = False

    def lookup(self, name):
        return self.values.get(name)

    def note_unrepeatable(self):
        self.unrepeatable = True


SCOPE = Scope(N="3", SUM="$(N) + 1", EMPTY="", VO="cms", Q_cms="long", LIST="a, b,c", P="/d/e/job.tar.gz")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<$(SUM)|$(NONE)>", "<3 + 1|>"),
        ("$(EMPTY:a b) $(NONE:$(N)) $(N:x)", "a b 3 3"),
        ('$(NONE:-1) $(NONE:"q") $( N) $$(N) $int(N)', '$(NONE:-1) $(NONE:"q") $( N) $$(N) $int(N)'),
        ("$(Q_$(VO))", "long"),
        ("$(DOLLAR)(N)", "$(N)"),
        ("$INT(SUM) $INT(7/2.0) $INT(N,%03d) $INT(-1,%x)", "4 3 003 ffffffff"),
        ("$REAL(N) $REAL(N,%g) $REAL(0.5,%.2f)", "3 3.0 0.50"),
        ('$STRING("a") $STRING(VO,%5s)', "a   cms"),
        ("$EVAL(N) $EVAL(1 < 2) <$EVAL(1 +)>", "3 true <>"),
        ("$SUBSTR(VO,1) $SUBSTR(VO,-2,1) $SUBSTR(VO,0,-1)", "ms m cm"),
        ("$CHOICE(1,LIST) $CHOICE(N,a,b,c,d)", "b d"),
        ("$Fp(P) $Fd(P) $Fdb(P) $Fn(P) $Fx(P) $Fqnx(P)", '/d/e/ e/ e job.tar .gz "job.tar.gz"'),
        ("$BASENAME(P,.tar.gz) $DIRNAME(P)", "job /d/e/"),
        ("$ENV(SHUNTER_UNSET) $ENV(SHUNTER_UNSET:x)", "UNDEFINED x"),
    ],
)
def test_expansion(text, expected):
    assert expand(text, SCOPE) == expected


def test_random_functions_say_that_they_are():
    for text, expected in [("$RANDOM_CHOICE(a, b)", {"a", "b"}), ("$RANDOM_INTEGER(0,4,4)", {"0", "4"})]:
        scope = Scope()
        assert {expand(text, scope) for _ in range(100)} == expected
        assert scope.unrepeatable


@given(st.lists(st.sampled_from(["$", "$(", "(", ")", ":", "A", "B", "C", "$(A)", "$(B)", "-"])).map("".join))
def test_splitting_agrees_with_rewriting_from_the_left(text):
    scope = Scope(A="B", B="$(A)$", C="(A)", BB="x")
    expected = text
    while macro := next(find_macros(expected), None):
        value = scope.lookup(macro.body) or macro.default or ""
        expected = expected[: macro.start] + value + expected[macro.end :]
    assert expand(text, scope) == expected


def test_many_nested_macros_stay_within_the_limit():
    assert expand("$(Q_$(VO)) ^a$ $$(x) " * 2000, SCOPE) == "long ^a$ $$(x) " * 2000


def test_a_function_conceals_what_it_revealed():
    class Hiding(Scope):
        def reveal(self, text):
            return text.replace("~", "$")

        def conceal(self, text):
            return text.replace("$", "~")

    assert expand("$SUBSTR(JOB,1)", Hiding(JOB="x~(SECRET)", SECRET="s")) == "~(SECRET)"


def test_self_reference():
    assert substitute_self("a", "$(A) $(b) $(a:x) $Fn(a)", "d/1.c") == "d/1.c $(b) d/1.c 1"
    assert substitute_self("a", "$(a:x)y", None) == "xy"


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        **dict.fromkeys(
            ["Yes", "-0.5", "$(N)", "!$(NONE)", "defined N", "defined 0", "version >= 25.7"], True
        ),
        **dict.fromkeys(
            ["f", "0", "$(NONE)", "! true", "defined EMPTY", "defined", "version < 9.0.1"], False
        ),
    }.items(),
)
def test_conditions(text, expected):
    assert condition_holds(text, SCOPE) is expected


@pytest.mark.parametrize("text", ["", "1 == 1", "(true)", "N", "$(SUM)", "defined a b", "version > 5"])
def test_what_is_not_a_condition(text):
    with pytest.raises(ConditionError):
        condition_holds(text, SCOPE)


@pytest.mark.parametrize("back", ["$(X)", "$INT(X)", "$(NONE:$(X))", "$($(NAME))"])
@pytest.mark.usefixtures("lts")
def test_a_cycle_is_named(refusal, back):
    finding = refusal(f"NAME = X\nX = $(B)\nB = {back}\n")
    assert (finding.rule, finding.span.line) == ("macro-cycle", 2)
    assert "`X` -> `B` -> `X`" in finding.message
    assert [span.line for span, _ in finding.related] == [3]


@pytest.mark.parametrize(
    "text",
    [
        "L0 = ha\n" + "".join(f"L{n + 1} = {f'$(L{n})' * 10}\n" for n in range(12)) + "X = $(L12)",
        "".join(f"L{n + 1} = {f'$(L{n})' * 10}\n" for n in range(12)) + "X = $(L12)",
        "X = ha\n" + "X = $(X)$(X)\n" * 60,
        "".join(f"L{n + 1} = $(L{n})\n" for n in range(500)) + "X = $(L500)",
        "X = " + "$(A:" * 3000 + ")" * 3000,
        "X = " + "x" * limits.MAX_LINE_SIZE,
        "if true\n" * 100,
    ],
    ids=["laughs", "silent laughs", "doubling", "chain", "defaults", "line", "if"],
)
def test_limits(refusal, text):
    finding = refusal(text)
    assert finding.rule == "limit"
    assert finding.span


@pytest.mark.parametrize(
    "call", ["$INT(a b)", "$INT($(N))", "$INT(1,%n)", "$CHOICE(2,a,b)", "$INT(1,%999999999d)"]
)
def test_a_failing_function_is_an_error_with_a_line(refusal, call):
    finding = refusal(f"N = 1\nX = {call}")
    assert (finding.rule, finding.span.line) == ("bad-macro", 2)
