"""Seeded random expressions, mostly well typed, over the attributes of AD."""

import random
import re

AD = r"""
Cpus = 4
Memory = Cpus * 512
Absolute = .Cpus + [ a = toplevel.Cpus + root.Cpus ].a
Negative = -7
Ratio = 0.75
Owner = "alice"
Site = "Zürich"
Path = "c:\temp\new"
Flag = true
Nothing = undefined
Broken = error
Dangling = Absent + Cpus + TARGET.Disk
Sizes = { 1,Cpus,2.5 }
Names = { "cms","Atlas",Owner }
Gpu = [ Model = "A100"; Memory = 40; Twice = Memory * 2; Outer = Cpus; Inner = [ Up = Model ] ]
Gpus = { Gpu,[ Model = "T4"; Memory = 16 ] }
Wanted = Memory > 20
Environment = "B=2 A='x y' C="
Started = absTime("2024-02-29T12:30:45+02:00")
""".strip()

USER_MAP = r"""
* alice "cms,Atlas , lhcb"
* "bob smith" "one two"
* /^(a+)(x)?(b)?$/i \1-\2-\3
* /^c\/(.*)/ \1\\0
other alice elsewhere
* alice ignored
* empty ,
"""

ATOMS = {
    "int": """0 1 2 3 -1 -2 5 7 10 63 64 65 100 -100 3600 86399 90061 1700000000 2147483647 2147483648
        4294967297 9007199254740993 9223372036854775807 -9223372036854775808 9223372036854775808 Cpus
        MY.Memory Negative Gpu.Twice Gpu.Outer self.Cpus Absolute Gpu.parent.Memory""",
    "real": """0.0 -0.0 0.5 1.0 1.5 2.5 -2.5 .1 0.2 1e3 1E-9 1e16 123456789.125 1e308 -1e308 5e-324
        1e999 Ratio real("NaN") real("-INF")""",
    "bool": "true false TRUE False Flag Wanted",
    "string": r""""" "a" "A" "b" "abc" "ABC" "aab" "aXb" "é" "É" "12" "-3.7e1x" "0x1F" "inf" "true"
        "False" "Cpus" "a\tb" "a\nb" "\d" "\\x" "q\"q" "it's" "\303" "\251" "\7\101\400" "u@h" "a@b@c" "@"
        "Model" "_" "Cpus+1" "c/d" Owner Site Path Gpu.Inner.Up""",
    "list": 'Sizes Names Gpus {} Gpus.Memory Gpus.Model {1,2,3} {"a","B"} {undefined,1}',
    "ad": "Gpu Gpu.Inner [] Gpus[1] [a=1;B=a+1;A=3] ['a-b'=1;'true'=2] [x=[y=parent.z];z=5].x",
    "ads": "Gpus {Gpu,Absent} {[Memory=1],[Memory=99;Cpus=1],3} {} Absent 1",
    "moment": 'Started absTime("2001-09-09T01:46:40Z") absTime("19991231") absTime("2030-07-04T23:59-0530") '
    'absTime("1969-07-20T20:17:40") absTime("2024") absTime(1720000000) absTime("2024/13/32")',
    "length": 'relTime("1+02:03:04") relTime("-5:00") relTime("2d3h") relTime("1.25s") relTime("") '
    'relTime("-0.5") relTime("90m") relTime(3600) relTime(93784) relTime(-300) relTime(1.25) '
    "relTime(-0.5) relTime(0) relTime(61.5) relTime(-90061)",
    "special": """undefined error UNDEFINED Nothing Broken Absent TARGET.Cpus Dangling Gpu.Absent parent
        'no-such'""",
    "name": "Memory Dangling Absent Gpu Names Wanted Path Site MY.Cpus Gpus.Model Gpu.Twice Ratio 1",
    "scalar": 'Cpus Absent 1.5 "a" error',
    "test": "Wanted Memory Memory>20 Model Cpus*2 Absent {Model} MY.Outer",
    "pattern": r""""a" "^a" "b$" "(a+)(b)?" "(x)|(b)" "." "" "x*" "[A-C]+" "(?i)A" "\\d+" "\\x{41}"
        "a\\Kb" "\\b" "(" "a)(b" "^(?!a)" "(?<=a)b" "\\p{Lu}" "(*UTF)^.$" "a|" "a#c" "\\Qa" "a(*SKIP)b"
        "a(?R)?b" "(a)\\1" ".*b" "(.*)b|^A" ".*?b|X" "(.*a)?b" "(?s).*b" "^b" "a.b" "a++b" "(?U)a+" "\\Ga"
        "\\u0041" """,
    "options": '"" "i" "I" "m" "s" "x" "g" "f" "ig" "fgs"',
    "template": r'"" "-" "\\0\\0" "<\\1>" "\\2\\1" "\\\\1" "\\n" "\\9"',
    "comparison": '"<" "<=" "==" "!=" ">" ">=" "is" "isnt" "=?=" "IS"',
    "delimiters": '"," ";" "" ",;" "b" "é"',
    "version": '"1.2" "1.10" "1.02" "1.002" "1.2.3" "1.0" "1.00" "9" "10" "1.2a" "1.é" 1 25',
    "syntax": "1 2 2 3",
    "map": '"groups" "GROUPS" "groups.other" "groups.OTHER" "none"',
    "key": r'"alice" "Alice" "aa" "AB" "aax" "c/d" "empty" "bob\40smith" Owner',
    "choice": '"atlas" "lhcb" "x" undefined',
    "user": '"root" "daemon" "no-such-user" ""',
    "date": 'Started splitTime(Started) 0 1720000000 -1e9 absTime(5,-3600) relTime(5) undefined "x" true',
    "layout": '"%Y-%m-%d" "%H:%M:%S" "%j/%a/%b" "%c" "" "%%" "%U.%w.%y"',
}
CHOICES = {kind: text.split() for kind, text in ATOMS.items()} | {
    "items": [
        '"a,b"', '"a, B ,c"', '"1,2,3"', '" 1 2.5;-3 "', '"-1,-2"', '""', '" , "', '"a,,b, ,c"', '"b"',
        r'"a\tb"', '"a b;c"', '"aéb"', '"1e2,3x"',
    ],
    "environment": [
        "Environment", '""', '"A=1"', '"A=1  AB=2 A0=3 a=4"', "\"Q='it''s' R=' '\"", "\"'S=a  b'c\"", '"A"',
        '"=1"', "\"A='1\"", "\"''\"", "\"E='' F=a=b\"", r'"T=a\tU=é é=1 z=2"', '"$$X"', "\"a 'b c' '' d\"",
        "\"W=' 'x' ' V='a'' 'b\"",
    ],
    "old_environment": ['"A=1;B=2 3"', '"|A=1;2|B=\'"', '";A=1;; B="', '"A"', '""', r'"B=1\nA=2"'],
}  # fmt: skip

# What gives each kind of value. A word in angle brackets is an expression of that kind.
RULES = {
    "int": """<int>+<int> <int>-<int> <int>*<int> <int>/<int> <int>%<int> <int>&<int> <int>|<int>
        <int>^<int> <int><<<int> <int>>><int> <int>>>><int> ~<int> -<int> +<int> <bool>+<bool> int(<any>)
        size(<any>) floor(<number>) ceil(<number>) ceiling(<number>) round(<number>) pow(<int>,<int>)
        sum(<list>) min(<list>) max(<list>) quantize(<number>,<number>) quantize(<number>,<list>)
        strcmp(<string>,<string>) stricmp(<string>,<string>) versioncmp(<version>,<version>)
        stringListSize(<items>) stringListSize(<items>,<delimiters>) stringListSum(<items>)
        stringListMin(<items>,<delimiters>) stringListMax(<items>) countMatches(<test>,<ads>)
        getYear(<time>) getMonth(<time>) getDayOfYear(<time>) getDayOfMonth(<time>) getDayOfWeek(<time>)
        getDays(<time>) getHours(<time>) getMinutes(<time>) getSeconds(<time>)
        (time()>1700000000)+(CurrentTime>1700000000) random(1)""",
    "real": """<number>+<real> <real>-<number> <real>*<number> <number>/<real> <real>%<number> -<real>
        real(<any>) pow(<number>,<number>) avg(<list>) stringListAvg(<items>) real(random()<1)""",
    "bool": """<bool>&&<bool> <bool>||<bool> <any>&&<any> <any>||<any> !<any> <number>~COMPARE~<number>
        <string>~COMPARE~<string> <time>~COMPARE~<time> <any>~COMPARE~<any> bool(<any>) isUndefined(<any>)
        isError(<any>) isString(<any>) isInteger(<any>) isReal(<any>) isList(<any>) isClassAd(<any>)
        isBoolean(<any>) isAbsTime(<any>) isRelTime(<any>) member(<any>,<list>) identicalMember(<any>,<list>)
        anyCompare(<comparison>,<list>,<any>) allCompare(<comparison>,<list>,<number>)
        versionLE(<version>,<version>) versionLT(<version>,<version>) versionGE(<version>,<version>)
        versionGT(<version>,<version>) versionEQ(<version>,<version>) versioneq(<version>,<version>)
        version_in_range(<version>,<version>,<version>) regexp(<pattern>,<string>)
        regexp(<pattern>,<string>,<options>) regexpMember(<pattern>,<list>)
        regexpMember(<pattern>,<list>,<options>) stringList_regexpMember(<pattern>,<items>)
        stringList_regexpMember(<pattern>,<items>,<delimiters>,<options>) stringListMember(<string>,<items>)
        stringListIMember(<string>,<items>,<delimiters>) stringListSubsetMatch(<items>,<items>)
        stringListISubsetMatch(<items>,<items>,<delimiters>) stringListsIntersect(<items>,<items>)
        stringListsIntersect(<items>,<items>,<delimiters>) unresolved(<name>,"^d") isAbsTime(currentTime())
        isAbsTime(absTime()) (dayTime()<relTime(86400)) isString(formatTime())""",
    "string": """strcat(<any>,<any>) strcat(<string>,<string>,<string>) strcat() join(<list>)
        join(<string>,<list>) join(<any>,<any>,<any>) toUpper(<any>) toLower(<string>)
        substr(<string>,<int>) substr(<string>,<int>,<int>) string(<any>) unparse(<name>)
        unresolved(<name>) interval(<number>) regexps(<pattern>,<string>,<template>)
        regexps(<pattern>,<string>,<template>,<options>) replace(<pattern>,<string>,<template>)
        replaceAll(<pattern>,<string>,<template>) replaceAll(<pattern>,<string>,<template>,<options>)
        mergeEnvironment(<environment>) mergeEnvironment(<environment>,<environment>,<environment>)
        envV1ToV2(<old_environment>) listToArgs(<list>) listToArgs(argsToList(<environment>),<syntax>)
        userHome(<user>) userHome(<user>,<string>) userMap(<map>,<key>) userMap(<map>,<key>,<choice>)
        userMap(<map>,<key>,<choice>,<any>) formatTime(<date>) formatTime(<date>,<layout>)""",
    "list": """{<any>} {<number>,<number>,<number>} {<string>,<string>} split(<items>)
        split(<items>,<delimiters>) splitUserName(<string>) splitSlotName(<string>)
        argsToList(<environment>) argsToList(<environment>,<syntax>) evalInEachContext(<test>,<ads>)""",
    "ad": "[a=<any>] [Cpus=<any>;bb=<int>;] splitTime(<time>)",
    "moment": "<moment>+<length> <length>+<moment> <moment>-<length> absTime((<number>)) absTime(<any>,3600)",
    "length": """<moment>-<moment> <length>+<length> <length>-<length> <length>*2 1.5*<length> <length>/4
        -<length> relTime((<any>)) timeZoneOffset()""",
}
GENERIC = """(<same>) (<same>) <bool>?<same>:<same> <any>?<same>:<same> <any>?:<same> <special>?~:<same>
    ifThenElse(<any>,<same>,<same>) {<same>,<same>}[<int>] <list>[<int>] [k=<same>].k [k=<scalar>]["K"]
    Gpu[<string>] (<ads>).Memory [a=<any>].Memory splitTime(<time>).Hours debug(<same>) eval(<string>)
    noSuchFunction(<same>) size(<any>,<any>) substr(<any>)"""
GROUPS = {
    "number": ["int", "int", "real", "real", "bool"],
    "time": ["moment", "length"],
    "any": [*RULES, "special", "int", "string"],
}
# With other values in these places HTCondor reads freed memory, or prints dates such as "Jan 0 1900".
NEVER_MISTYPED = ("date", "name", "test", "ads", "scalar")
# Only at the top, since HTCondor forgives a syntax error between `?` and `:`.
TIME_LITERALS = "relTime(<string>) absTime(<string>)"
COMPARISONS = ["<", "<=", ">", ">=", "==", "!=", "=?=", "=!=", " is ", " ISNT "]
KINDS = [*CHOICES, *GROUPS, "same"]


def random_expressions(seed, count):
    rng = random.Random(seed)
    roots = [(kind, rule) for kind, rules in RULES.items() for rule in rules.split()]
    roots += [("any", rule) for rule in [*GENERIC.split(), *TIME_LITERALS.split()]]
    return [_fill(rng, *rng.choice(roots), rng.choice([0, 0, 1, 1, 2, 3])) for _ in range(count)]


def _fill(rng, kind, rule, depth):
    rule = rule.replace("~COMPARE~", rng.choice(COMPARISONS)).replace("?~:", "? :")
    return re.sub(
        f"<({'|'.join(KINDS)})>",
        lambda hole: _expression(rng, kind if hole[1] == "same" else hole[1], depth),
        rule,
    )


def _expression(rng, kind, depth):
    if rng.random() < 0.08 and kind not in NEVER_MISTYPED:
        kind = rng.choice(["any", "special"])
    if kind in GROUPS:
        kind = rng.choice(GROUPS[kind])
    if depth == 0 or kind not in RULES or rng.random() < 0.3:
        return rng.choice(CHOICES[kind])
    rules = GENERIC if rng.random() < 0.2 else RULES[kind]
    text = _fill(rng, kind, rng.choice(rules.split()), depth - 1)
    return f"({text})" if rng.random() < 0.3 else text
