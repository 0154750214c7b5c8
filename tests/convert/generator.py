"""Seeded old-syntax routes, and jobs for them."""

import random

NUMBERS = ("n", "m", "Size")
WRITTEN = ("A", "b", "C_d", "Cd", "n", "Size", "z")
STRINGS = (
    '"gpu"',
    '"a b"',
    '"say \\"hi\\" now"',
    '"x$(WORD)y"',
    '"$$(Memory)"',
    '"a,b (c)"',
    '"é"',
    '"c\\\\d"',
)
NAMES = ("Local", "GPU jobs", "a-b", "a_b", "Prod.1", "zz", "b", "Aa", "mm", "ATLAS", "cms", "x9", "local")
# What a CE's old defaults read or wrote.
CE_EDITS = (
    "set_default_maxMemory = 3000",
    "set_default_maxMemory = n * 1000",
    "default_maxMemory = $(NUMBER)",
    "eval_set_default_xcount = m",
    "set_default_xcount = 2 + 2",
    'set_default_queue = "grid"',
    'set_default_queue = "$(WORD)"',
    'set_default_queue = strcat("q", n)',
    'default_queue = "plain"',
    "set_default_maxWallTime = 10 + 5",
    "set_default_maxWallTime = $(SUM)",
    'set_default_pilot_job_env = "SITE=here"',
    'set_default_CERequirements = "Size,default_queue"',
    "set_maxMemory = 4096",
    "set_maxWallTime = 30",
    "set_xcount = 8",
    "xcount = 6",
    "maxMemory = 1234",
    'set_queue = "long"',
    'set_batch_queue = "short"',
    "eval_set_RequestCpus = 8",
    "set_RequestMemory = n * 100",
    "eval_set_RequestMemory = OriginalMemory + 1",
    "eval_set_OriginalMemory = 777",
    "eval_set_OriginalCpus = orig_RequestCpus ?: 3",
    "eval_set_BatchRuntime = 99",
    "eval_set_remote_NodeNumber = 2",
    "set_PeriodicHold = OriginalMemory > 2500",
    "eval_set_Zone = strcat(RequestCpus, osg_environment)",
    'eval_set_Account = strcat("g", RequestCpus ?: "none")',
    "eval_set_Budget = JobMemory ?: RequestGPUs",
    "set_RequestCpus = TARGET.Cpus",
    "set_maxMemory = RequestCpus * 100",
    "eval_set_Subject = AuthTokenSubject",
    "set_default_maxMemory = RequestCpus * 2000",
    "set_default_maxWallTime = m + 1",
    "set_default_xcount = n",
    'set_default_queue = ifThenElse(RequestCpus > 1, "many", "one")',
    "set_OnExitHold = n > 2",
    "set_Requirements = TARGET.Memory > 5",
    "set_RequestGPUs = 1",
)


class OldRoutes:
    MACROS = (
        'NUMBER = 4\nSUM = 1 + 2\nWORD = word\nTEXT = "text"\nTEST = target.n > 1\nCOMMON = set_Common = 1;\n'
    )

    def __init__(self, seed, *, elvis_anywhere=True, ce=False):
        self.dice = random.Random(seed)
        self.elvis_anywhere = elvis_anywhere
        self.ce = ce

    def number(self, depth=2, names=NUMBERS):
        pick = self.dice.choice
        if depth == 0 or self.dice.random() < 0.25:
            return pick([*names, *names, "1", "2", "7", "$(NUMBER)", "$(SUM)"])
        left, right = self.number(depth - 1, names), self.number(depth - 1, names)
        forms = [f"{left} {pick('+-*')} {right}", f"({left} + {right})", f"{left} / 2", f"-({left})"]
        forms += [
            f"ifThenElse({self.test(depth - 1, names)}, {left}, {right})",
            f"({pick(NUMBERS)} ?: {right})",
        ]
        if self.elvis_anywhere:
            forms.append(f"{pick(NUMBERS)} ?: {right}")
        return pick(forms)

    def test(self, depth=2, names=NUMBERS):
        pick = self.dice.choice
        if depth == 0 or self.dice.random() < 0.4:
            number = f"({self.number(depth, names)}) {pick(['>', '<=', '=!='])} {pick('1235')}"
            return pick([number, number, f"Queue {pick(['is', 'isnt'])} {pick(STRINGS[:4])}"])
        left, right = self.test(depth - 1, names), self.test(depth - 1, names)
        return pick([f"{left} && {right}", f"{left} || {right}", f"!({left})", f"({left}) && true"])

    def value(self, names):
        pick = self.dice.choice
        text = f"strcat({pick(STRINGS)},\n {self.number(1, names)}, $(TEXT))"
        return pick([self.number(2, names), self.test(2, names), pick(STRINGS), text, "{ 1, n }", "2.5"])

    def ad(self, head):
        dice, names = self.dice, [*NUMBERS]
        lines = list(head)
        if dice.random() < 0.5:
            lines.append(f"own = {self.number(1)}")
            names += ["own", "MY.own", "TARGET.n"]
        if dice.random() < 0.7:
            condition = self.test(2, [*names, "TARGET.m", "target.n"])
            lines.append(f"Requirements = {dice.choice([condition, condition, '$(TEST)'])}")
        for name in dice.sample(WRITTEN, dice.randint(1, 6)):
            lines += dice.sample(
                [
                    f"set_{name} = {self.value(['m', 'Size'] if name not in NUMBERS else ['m'])}",
                    f"Eval_Set_{name} = {self.value([*names, *WRITTEN])}",
                    f"eval_set_{name}2 = {self.value([*names, *WRITTEN])}",
                    f'copy_{name} = "{dice.choice(WRITTEN[:4])}"',
                    f"delete_{name} = {dice.choice(['true', 'false'])}",
                ],
                dice.randint(1, 2),
            )
        if self.ce:
            lines += dice.sample(CE_EDITS, dice.randint(1, 4))
        dice.shuffle(lines)
        gaps = ["\n", "\n", " ", " /* why; ] */\n", ' // it\'s "so"\n', "\n# note\n", "\n$(COMMON)\n"]
        return "[\n" + "".join(f"{line};{dice.choice(gaps)}" for line in lines) + "\n]"

    def config(self):
        dice = self.dice
        names = dice.sample(NAMES, dice.choice((1, 2, 3, 7, 13)))
        destinations = ["TargetUniverse = 5", 'GridResource = "batch $(WORD)"']
        routes = [
            self.ad([dice.choice(destinations), *[f'name = "{name}"'] * (dice.random() < 0.9)])
            for name in names
        ]
        text = self.MACROS + "JOB_ROUTER_ENTRIES @=jre\n" + "\n".join(routes) + "\n@jre\n"
        if dice.random() < 0.4:
            text += f"JOB_ROUTER_DEFAULTS @=jrd\n$(JOB_ROUTER_DEFAULTS)\n{self.ad([])}\n@jrd\n"
        if dice.random() < 0.3:
            text += f"JOB_ROUTER_ROUTE_NAMES = {' '.join(n for n in reversed(names) if ' ' not in n)}\n"
        return text

    def jobs(self, count):
        dice = self.dice
        values = {name: ["0", "1", "3", "8"] for name in NUMBERS} | {"Queue": ['"gpu"', '"a b"', '"xwordy"']}
        values["A"] = ["5"]
        if self.ce:
            values |= {
                "xcount": ["4"],
                "AuthTokenSubject": ['"pilot"'],
                "RequestGPUs": ["2"],
                "maxMemory": ["6000"],
                "RequestCpus": ["1", "2"],
                "maxWallTime": ["60"],
            }
        return [{k: dice.choice(v) for k, v in values.items() if dice.random() < 0.7} for _ in range(count)]
