"""A form gives what expanding and parsing would. A traced run uses none, so it is the yardstick."""

import random

import pytest

from shunter.transform import replay, writes
from shunter.transform.trace import Trace
from tests.transform.harness import job, transform_router

SETTINGS = 'WRAPPED = <$(MY.s)>\nQ_7 = 70\nQ_ab = 80\nQUOTE = "'
PRELUDE = "EVALMACRO v s\nEVALMACRO w n\nlate = $(MY.n)"
MACROS = """
    $(MY.s) $(MY.n) $(my.N:3) $(v) $(w) $(late) $(WRAPPED) $(Q_$(MY.n)) $(Q_$(v):1) $(QUOTE)
    $INT(w) $INT(MY.n,%x) $Fn(MY.s) $EVAL(n) $EVAL(s) $Fq(v) $SUBSTR(MY.s,1) $(unset:$INT(w))
    $(DOLLAR) $(MY.e)
"""
PLACES = r"""
    @ | "@" | "a@b@" | "{@}" | "\@" | "\1@" | "@\" | '@' | -@ | 1 -@ | 1@ | 0@ | @0 | @.5 | @x1 | 1e@ | 1e-@
    | x@ | @@ | @ + @ | @ / 2 | (@) * n | {@} | {"@"}[0] | [a = @].a | [a = @; a = 2] | @ /* @ */ | 1 // @
    | @ @ | true ? 1 : 2 @ | "@" "@" | size("@") | strcat(@, "@") | relTime("@") | relTime(@) | eval("@")
    | s == "@" | unparse(x[@].y) | regexp("^@", s) | "$(@)" | "$@" | 0.30000000000000004 + @
"""
ODD_VALUES = r"""
    0 7 -7 2.5 true undefined 1+1 {1} Owner 9223372036854775807 "" "7" "007" "ab" "n" "1:30" "a\"b" "a\b" "é"
    "{0}" "$(Q_7)" "161803398874900" "1)+(2" "/*"
"""


@pytest.mark.parametrize("keyword", ["SET", "DEFAULT", "EVALSET", "EVALMACRO"])
def test_filled_forms_equal_traced_statements(monkeypatch, keyword):
    monkeypatch.setattr(replay, "_FREE_MISSES", 18)
    dice, macros, odd = random.Random(keyword), MACROS.split(), ODD_VALUES.split()
    for place in PLACES.split("|"):
        value = "".join(dice.choice(macros[: dice.choice((2, 99))]) if c == "@" else c for c in place.strip())
        # A final backslash would continue the line.
        router = transform_router(f'{PRELUDE}\n{keyword} r {value} \nSET shown "$(r)"', SETTINGS)
        for number in range(70):
            n, s = number, f'"t {number}"' if number < 45 else f'"{number}"'
            if number > 47:
                n, s = dice.choice([n, *odd]), dice.choice([s, *odd])
            ad = job(f'{dice.choice("nnnm") if number > 47 else "n"} = {n}\ns = {s}\ne = (n ?: "0")')
            fast = router.route(ad)
            if number > 40:
                slow = router.route(ad, Trace())
                assert (fast.ad, fast.reason, fast.skipped) == (slow.ad, slow.reason, slow.skipped), (
                    value,
                    n,
                    s,
                )


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ('SET r strcat("/$(MY.s)/",  $(MY.n))', 'strcat("/a b/",500)'),
        ('SET r $(MY.e) || "$Fn(MY.s)" > $INT(w)', '(n) || "a b" > 500'),
        ('SET r "$(WRAPPED)"', '"<a b>"'),
        ('EVALSET r size("$(v)") + $(w)', "503"),
        ("EVALMACRO x $(MY.n) > $(Q_7)\nif $(x)\nSET r $(late)\nendif", "500"),
    ],
)
def test_a_paste_of_unique_values_is_not_expanded_for_every_job(monkeypatch, statement, expected):
    router = transform_router(f"{PRELUDE}\n{statement}", SETTINGS)
    for number in range(100, 400):
        router.route(job(f'e = (n)\nn = {number}\ns = "t {number}"'))
    monkeypatch.setattr(writes, "expanded", None)
    assert router.route(job('e = (n)\nn = 500\ns = "a b"')).ad.text("r") == expected


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("SET r $(MY.e) + $(MY.n)", '161803398874905.0 + size("a") + 99'),
        ("SET r 1.618033988749e14 + $(MY.n)", "161803398874900.0 + 99"),
        ("EVALSET r 1.618033988749e14 + $(MY.n)", "161803398874999.0"),
        ("EVALSET r 1.618033988749e-1 < $(MY.n)", "true"),
    ],
)
def test_a_real_that_prints_like_a_blank_is_none(statement, expected):
    router = transform_router(statement)
    for number in [*range(100, 400), 99]:
        routed = router.route(job(f'n = {number}\ne = "1.61803398874905e14 + size(\\"a\\")"'))
    assert routed.ad.text("r") == expected


def test_large_unique_values_are_soon_found_to_be_so(monkeypatch):
    router = transform_router('SET r "<$(MY.s)>"')
    for number in range(40):
        router.route(job(f's = "{number}{" x" * 30_000}"'))
    monkeypatch.setattr(writes, "expanded", None)
    assert router.route(job('s = "a b"')).ad.text("r") == '"<a b>"'
