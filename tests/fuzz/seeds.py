"""Where each fuzzer starts: the examples, the tests' own cases, and the words of each language."""

# ruff: noqa: SIM905

import ast
from pathlib import Path

from shunter.classad.eval.functions.registry import FUNCTION_NAMES
from shunter.classad.formats.files import FORMATS, read_ads
from shunter.submit.command_table import COMMANDS
from tests.classad.formats.reading import printed

ROOT = Path(__file__).parents[2]
# What follows is an expression beside an ad file, a job beside a transform, or else a file to include.
SECOND_PART = "\n%%\n"
JOB = (
    'Cpus = 4\nMemory = 2.5 * Cpus\nName = "a \\"b\\" $(c)"\nList = { 1,"x" }\nLoop = Loop\nAd = [ a = 1 ]\n'
)

_QUEUE_LOG = """\
107 1 CreationTimestamp 1700000000
101 0.0 Job Machine
105
101 01.-1 Job Machine
103 01.-1 Owner "ada"
103 01.-1 Requirements (TARGET.Arch == "X86_64") && (TARGET.Disk >= RequestDisk)
101 1.0 Job Machine
103 1.0 ProcId 0
106
104 1.0 Owner
105
103 1.0 JobStatus 4
102 1.0
102 01.-1
106
"""


def _examples(pattern):
    return [path.read_text() for path in sorted(ROOT.glob(f"examples/**/{pattern}"))]


def _strings_in(pattern):
    trees = [ast.parse(path.read_text()) for path in sorted(ROOT.glob(f"tests/{pattern}"))]
    found = [node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    return [text for text in found if isinstance(text, str) and "\n" in text and text.isascii()]


def _classad():
    ads = [entry.ad for entry in read_ads(str(ROOT / "examples/classads/jobs.ads"))]
    files = [*(printed(ads, format) for format in FORMATS), JOB, *_strings_in("adfiles/test_*.py")]
    values = (ROOT / "tests/classad/eval/values.txt").read_text().split("\n")
    return files + [SECOND_PART + line.partition("  =>")[0] for line in values if "=>" in line]


def _config():
    including = f"include : second\nLOCAL_CONFIG_FILE = second{SECOND_PART}A = $(A) 1\n"
    return [including, *_examples("*.conf"), *_strings_in("config/test_*.py")]


def _transform():
    cases = (ROOT / "tests/transform/statements.txt").read_text().split("\n== ")[1:]
    parts = [case.split("--\n") for case in cases]
    routes = [block for text in _examples("*.conf") for block in text.split("@=")[1:]]
    return [
        *(part[2] + SECOND_PART + part[1] for part in parts),
        *(route.partition("\n")[2].partition("\n@")[0] + SECOND_PART + JOB for route in routes),
        *(text + SECOND_PART + JOB for text in _strings_in("transform/test_*.py")),
    ]


def _submit():
    fragments = [f"executable = x\n{text}\nqueue\n" for text in _strings_in("submit/test_*.py")]
    commands = [f"executable = x\n{command} = 1\nqueue\n" for command in COMMANDS]
    return [*_examples("*.sub"), "executable = x\nqueue a, b from items\n", *fragments, *commands]


SEEDS = {
    "classad": _classad,
    "config": _config,
    "transform": _transform,
    "submit": _submit,
    "queuelog": lambda: [_QUEUE_LOG],
    "saved": lambda: [(ROOT / "tests/daemon/startup/version-1.json").read_text()],
}

_EXPRESSIONS = [
    *(f"{name}(" for name in sorted(FUNCTION_NAMES)),
    *"MY. TARGET. undefined error true =?= =!= ?: && || >>> isnt /* */ // 1e308 0x1F 2.5K".split(),
    *("9223372036854775807", "-9223372036854775808", 'real("NaN")', '\\"', "\\0", "\\377", "Cpus", "List"),
    *(" = ", "\r\n", "\ufeff", "\u00a0", "\u201c", "\ufdd0", "\ufdd1", "\u0130", "\u00b2", SECOND_PART),
]
_MACROS = [
    *(f"${name}(" for name in "INT REAL STRING EVAL SUBSTR CHOICE ENV Fpq Fnx DIRNAME BASENAME".split()),
    *"$( $$( $$([ $(MY. $(DOLLAR) $RANDOM_CHOICE( $RANDOM_INTEGER( ,%d) ,%s) ,%.2f) @=x defined".split(),
    *("\n@x\n", "\\\n", "\nif ", "\nelif ", "\nelse\n", "\nendif\n", "version >= ", "\nerror : "),
    *("\ninclude : second\n", "\ninclude ifexist : ", "\nwarning : ", "\nuse FEATURE : ", "\nuse ROLE : "),
]
_LOOPS = [" in (", " from (", " from items", " matching ", "[1:3:2]", "$(Item)", "$(Step)"]
_STATEMENTS = "SET DEFAULT EVALSET EVALMACRO COPY RENAME DELETE REQUIREMENTS UNIVERSE NAME TRANSFORM"
_WORDS = {
    "classad": [
        *'<c> </c> <s> </s> <l> <e> <i> <r> <un/> <at> <rt> &amp; &#x null \\ud800 "\\/Expr( )\\/"'.split(),
        *('<a n="', "</a>", '<b v="t"/>', "<![CDATA[", "<!--", "\n*** ", "\n-- Schedd: "),
    ],
    "config": [*_MACROS, "JOB_ROUTER_ROUTE_", "JOB_ROUTER.", "CLASSAD_USER_MAPDATA_", "_NAMES = "],
    "transform": [*_MACROS, *_LOOPS, *(f"\n{word} " for word in _STATEMENTS.split()), "/(.*)/ ", "\\1"],
    "submit": [*_MACROS, *_LOOPS, *(f"\n{name} = " for name in COMMANDS), "\nqueue ", "\n+", "GB", "grid"],
    "queuelog": [*(f"\n{number} " for number in range(101, 109)), " 1.0 ", " 01.-1 ", " 2.1 "],
    "saved": [
        *(f'"{word}": ' for word in "value errno strerror read run list exists getenv variables".split()),
        *("null", "[]", "{}", "\\n", "\\u0000", "\\ud800", "\\udcff", "NaN", "_condor_", "JOB_ROUTER_"),
    ],
}


def dictionary(target):
    """In libFuzzer's format."""
    words = _EXPRESSIONS + _WORDS[target]
    return "".join('"{}"\n'.format("".join(f"\\x{byte:02x}" for byte in word.encode())) for word in words)
