"""Random configurations over a few attributes, small edits of them, and jobs at their boundaries."""

import re

from shunter.jobs import BARE_JOB
from tests.smt.support import ad_of

NUMBERS = ["0", "1", "2", "4", "5", "4.5"]
STRINGS = ['"cms"', '"CMS"', '"gpu"', '"a b"', '""']
TESTS = [
    *("n > NUMBER", "n >= NUMBER", "n == NUMBER", "n != NUMBER", "(n ?: NUMBER) < NUMBER", "n * 2 <= NUMBER"),
    *("n / m > NUMBER", "n + m == NUMBER", "n % 2 == 0", "n =?= NUMBER", "n > m", "MY.n > NUMBER", "m", "!m"),
    *(
        "s == STRING",
        "s =?= STRING",
        "s =!= STRING",
        "s != STRING",
        "toLower(s) =?= STRING",
        "size(s) > NUMBER",
    ),
    *('regexp("^cms", s)', 'regexp("^cms$", s, "i")', 'regexp("g.u|b", s)', "member(s, {STRING, STRING})"),
    *('stringListMember(s, "cms,gpu")', 'stringListMember("cms", s)', "isUndefined(n)", "isString(s)"),
    *('userMap("M", s) =?= "one"', "s < STRING", "xcount > NUMBER"),
]
VALUES = [
    *("NUMBER", "STRING", "n", "s", "out", "n + NUMBER", "n * NUMBER", "n ?: NUMBER", "min({n, NUMBER})"),
    *("(TEST) ? NUMBER : STRING", "TEST", 'strcat(s, "-", n)', 'userMap("M", s, "two", STRING)', "int(n)"),
    *("$(v)", "$(v:NUMBER) + 1", '"$(v)"', "$(MY.n:NUMBER)", '"<$(MY.s)>"', "$(MY.n:1) * 2", "2 - $(MY.m:1)"),
    *("$(MY.s:0)", "$INT(v)", "$(MY.out:1)", 'eval("n")', "$EVAL(n =?= NUMBER)", "{n, NUMBER}", "$(MY.n)0"),
]
STATEMENTS = [
    *("SET NAME VALUE", "SET NAME VALUE", "EVALSET NAME VALUE", "EVALSET NAME VALUE", "DEFAULT NAME VALUE"),
    *("EVALMACRO v VALUE", "v = NUMBER", "v = $(MY.n)", "v = $(v) + 1", "default_maxMemory = NUMBER"),
    *("COPY NAME NAME", "RENAME NAME NAME", "DELETE NAME", r"COPY /^ou.*/ old_\0", "DELETE /^ou/"),
    *(r"RENAME /^old_(out.*)$/ \1", r"COPY /t$/ m", "EVALMACRO t (TEST) =?= true\nif $(t)\nSTATEMENT\nendif"),
    *("if defined MY.NAME\nSTATEMENT\nelse\nSTATEMENT\nendif", "if $(MY.m)\nSTATEMENT\nendif"),
    *("if ! defined v\nSTATEMENT\nelif defined MY.s\nSTATEMENT\nendif",),
]
GRAMMAR = {
    "NUMBER": NUMBERS,
    "STRING": STRINGS,
    "TEST": TESTS,
    "VALUE": VALUES,
    "STATEMENT": STATEMENTS,
    "NAME": ["out", "out", "n", "s", "old_out", "xcount", "RequestMemory"],
    "CONDITION": ["TEST", "TEST", "TEST && TEST", "TEST || TEST", "!(TEST)", "(TEST || TEST) && TEST"],
}
# Each replaces one match, and often keeps the behaviour.
EDITS = [
    *(
        (r" > (\d)\b(?!\.)", r" >= \1 + 1"),
        (" > ", " >= "),
        (" == ", " =?= "),
        (" =!= ", " != "),
        (" && ", " || "),
    ),
    *((r"n > (\S+)", r"!(n <= \1)"), (r"n >= ([\d.]+)", r"\1 <= n"), ('"cms"', '"CMS"'), (r"\b4\b", "5")),
    *(
        (r"(?m)^SET", "EVALSET"),
        (r"(?m)^DEFAULT", "SET"),
        (r"(?m)^COPY", "RENAME"),
        (r"(?m)^[A-Z]+ .*\n", ""),
    ),
    *((r"(?m)^([A-Z]{3,7} .*\n)([A-Z]{3,7} .*\n)", r"\2\1"), (r"(?m)^([A-Z]{3,7} .*\n)", r"\1\1")),
    *(
        (r"REQUIREMENTS (.*) && (.*)", r"REQUIREMENTS (\2) && (\1)"),
        (r"REQUIREMENTS (.*)", r"REQUIREMENTS !!(\1)"),
    ),
    *((r"REQUIREMENTS (.*)", r"REQUIREMENTS (\1) =?= true"), ("= A B", "= B A"), (r"\(MY\.n", "(MY.m")),
    *((r"n \* (\d)", r"\1 * n"), (r"\* cms one", "* cms two"), ("Universe = 5", "Universe = 9")),
]
# No string names an attribute: pasted outside quotes, that would be an expression, which no proof covers.
_NUMBERS = [
    None,
    None,
    "0",
    "1",
    "2",
    "3",
    "4",
    "5",
    "6",
    "-1",
    "4.5",
    "0.5",
    "4.0",
    "2.25",
    "9223372036854775807",
]
_STRINGS = [None, None, *STRINGS, '"cms1"', '"Gpu"', '"x,cms"', '"b"', '"7"', '"true"', '"cms "']
_ODD = ["undefined", "error", "true", "false", "{ 1 }", '"4"', "1"]
BOUNDARIES = {
    "n": _NUMBERS * 2 + _ODD,
    "m": _NUMBERS + _ODD,
    "s": _STRINGS * 2 + _ODD,
    **dict.fromkeys(
        ["out", "old_out", "outer", "old_x", "xcount", "RequestCpus"], [None] * 9 + ["3", '"cms"', "4.5"]
    ),
}


def derive(generator, text):
    """Replace each of the grammar's words at random."""
    words = re.compile(rf"\b({'|'.join(GRAMMAR)})\b")
    while words.search(text):
        text = words.sub(lambda word: generator.choice(GRAMMAR[word[1]]), text)
    return text


def random_site(generator):
    """Two routes and a post-route transform."""

    def body(most):
        return "STATEMENT\n" * generator.randint(0, most)

    def condition(chance):
        return "REQUIREMENTS CONDITION\n" * (generator.random() < chance)

    return derive(
        generator,
        f"JOB_ROUTER_ROUTE_A @=end\n{condition(1)}TargetUniverse = 5\n{body(3)}@end\n"
        f"JOB_ROUTER_ROUTE_B @=end\n{condition(0.5)}GridResource = batch slurm\n{body(2)}@end\n"
        f"JOB_ROUTER_TRANSFORM_Last @=end\n{condition(0.5)}Z = 1\n{body(2)}@end\n"
        "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = $(JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES) Last\n"
        "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\n"
        "JOB_ROUTER_CLASSAD_USER_MAP_NAMES = M\n"
        "CLASSAD_USER_MAPDATA_M @=end\n* cms one\n* /^g/i three,two\n@end\n"
        f"JOB_ROUTER_ROUTE_NAMES = {generator.choice(['A B', 'A B', 'B A'])}\n",
    )


def edited(generator, text):
    """The text with one small edit."""
    places = [(found, new) for old, new in EDITS for found in re.finditer(old, text)]
    found, new = generator.choice(places)
    return text[: found.start()] + found.expand(new) + text[found.end() :]


def boundary_jobs(generator, count):
    for _ in range(count):
        yield BARE_JOB | ad_of(**{name: generator.choice(values) for name, values in BOUNDARIES.items()})
