"""Seeded random transforms, and jobs for them, over a few names so that statements interact."""

ATTRIBUTES = ["a", "B", "cpus", "Cpus", "Mem", "memLimit", "Tag", "tag_old", "Absent"]
VARIABLES = ["u", "V", "w", "SITE_LIMIT"]
SITE_SETTINGS = "SITE_LIMIT = 40\nSITE_NAME = east$(u)\nSITE_EMPTY =\n"
_VALUES = [
    "0",
    "1",
    "7",
    "-3",
    "2.5",
    "true",
    "false",
    "undefined",
    '"x"',
    '"Big"',
    '""',
    "{ 1,2 }",
    "cpus + 1",
]
_LITERALS = [*_VALUES, "0.1", "1e3", '"a\\d"', '"q\\"r"', "error", "[ k = 1 ]"]
_OPERATORS = ["+", "-", "*", "/", "==", "=?=", "<", "&&", "||", "?:"]
_PATTERNS = ["^mem", "^(.)(.*)s$", "tag|^a$", "(?-i)^[A-Z]", "_(old)?", "^(x)?(b)$"]
_TARGETS = ["orig_\\0", "\\1_x", "\\2\\1", "Tag", "n\\9", "$(u)\\0"]


def random_job(dice):
    names = {name.lower(): name for name in dice.sample(ATTRIBUTES[:-1], dice.randrange(7))}
    job = {name: dice.choice(_VALUES) for name in names.values()}
    return {name: "2" if name.lower() == "cpus" and "cpus" in value else value for name, value in job.items()}


def random_transform(dice, *, is_route=False):
    lines = [line for _ in range(dice.randint(1, 7)) for line in _statement(dice, 2)]
    if not is_route and dice.random() < 0.3:
        lines.insert(
            dice.randrange(len(lines) + 1), f"REQUIREMENTS size(unparse({dice.choice(ATTRIBUTES)})) > 1"
        )
    return "\n".join(lines)


def _macro(dice):
    name, attribute = dice.choice(VARIABLES), dice.choice(ATTRIBUTES)
    return dice.choice(
        [
            f"$({name})",
            f"$({name}:5)",
            f"$(MY.{attribute})",
            f"$(my.{attribute}:0)",
            "$(SITE_NAME)",
            "$(SITE_EMPTY:2)",
        ]
    )


def _expression(dice, depth=2):
    match dice.randrange(8 if depth else 4):
        case 0:
            return dice.choice(_LITERALS)
        case 1:
            return dice.choice(["", "MY.", "TARGET."]) + dice.choice(ATTRIBUTES)
        case 2:
            return _macro(dice)
        case 3:
            return f'"<$({dice.choice(["SITE_LIMIT", "MY.ClusterId", "MY.Owner", "DOLLAR"])})>"'
        case 4:
            return f"({_expression(dice, depth - 1)})"
        case 5:
            function = dice.choice(["strcat", "isUndefined", "int", "size", "string"])
            return f"{function}({_expression(dice, depth - 1)})"
    return f"{_expression(dice, depth - 1)} {dice.choice(_OPERATORS)} {_expression(dice, depth - 1)}"


def _condition(dice):
    variable, attribute = dice.choice(VARIABLES), dice.choice(ATTRIBUTES)
    tests = [
        f"defined {variable}",
        f"defined MY.{attribute}",
        "$(flag)",
        "$(flag:true)",
        "version >= 24.0",
        "no",
    ]
    return dice.choice(["", "! "]) + dice.choice(tests)


def _statement(dice, depth):
    attribute, other = dice.choice(ATTRIBUTES), dice.choice(ATTRIBUTES)
    case = dice.choice([str.upper, str.lower, str.title])
    sign = dice.choice([" ", " = ", "  ", " , "])
    match dice.randrange(12 if depth else 10):
        case 0 | 1 | 2:
            keyword = case(dice.choice(["SET", "DEFAULT", "EVALSET", "EVALSET"]))
            return [f"{keyword} {attribute}{sign}{_expression(dice)}"]
        case 3:
            # Each refers only to itself and later ones: on a cycle HTCondor hangs.
            at = dice.randrange(len(VARIABLES))
            parts = [f"$({dice.choice(VARIABLES[at:])})", dice.choice(_VALUES), f"$(MY.{attribute})", "+ 1"]
            return [f"{VARIABLES[at]} = {' '.join(dice.sample(parts, dice.randint(0, 2)))}"]
        case 4:
            return [f"{case('EVALMACRO')} {dice.choice(VARIABLES)}{sign}{_expression(dice, 1)}"]
        case 5:
            return [f"EVALMACRO flag {dice.choice(['isString', 'isInteger', 'isUndefined'])}({attribute})"]
        case 6 | 7:
            return [f"{case(dice.choice(['COPY', 'RENAME']))} {attribute}{sign}{other}"]
        case 8:
            return [f"{case('DELETE')} {dice.choice([attribute, '/^(tag|memL)/'])}"]
        case 9:
            pattern = (
                f"/^(?=.{{1,8}}$)(?!Owner|My|Job|Rout|Exit|Num|Manag).*?\\K(?:{dice.choice(_PATTERNS)})/"
            )
            return [
                f"{dice.choice(['COPY', 'RENAME'])} {pattern}{dice.choice(['', 'i'])} {dice.choice(_TARGETS)}"
            ]
    lines = [f"if {_condition(dice)}", *_statement(dice, depth - 1)]
    if dice.random() < 0.3:
        lines += [f"elif {_condition(dice)}", *_statement(dice, depth - 1)]
    if dice.random() < 0.5:
        lines += ["else", *_statement(dice, depth - 1)]
    return [*lines, "endif"]


def random_site(dice, routes):
    """A configuration in which the attribute `Pick` chooses among the routes."""
    blocks = {f"TRANSFORM_{name}": random_transform(dice) for name in ("Before", "After")}
    for number in range(routes):
        universe = dice.choice((5, 9))
        head = f'REQUIREMENTS Pick =?= {number}\nTargetUniverse = {universe}\nGridResource = "batch x"\n'
        blocks[f"ROUTE_R{number}"] = head + random_transform(dice, is_route=True)
    return (
        SITE_SETTINGS
        + "".join(f"JOB_ROUTER_{name} @=end\n{body}\n@end\n" for name, body in blocks.items())
        + f"JOB_ROUTER_ROUTE_NAMES = {' '.join(f'R{number}' for number in range(routes))}\n"
        + "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = $(JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES) Before\n"
        + "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = After $(JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES)\n"
    )
