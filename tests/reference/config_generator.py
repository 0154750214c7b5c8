"""Seeded random configuration files. A macro refers only to itself or to earlier names, so none loops."""

import random

NAMES = ["V_A", "V_b", "V_C1", "V_D.x", "V_E", "V_F", "V_G", "V_H"]
PRELUDE = """\
V_G = first
N1 = 3
N2 = $(N1) * 2 + 1
R1 = 2.5
WHICH = A
LIST = red, green ,blue
STR = strcat("a", "b c")
P1 = /data/run.1/job.tar.gz
P2 = "dir/sub/.hidden"
P3 = plain.txt
"""
WORDS = [
    *("x", "two words", "1", "0", "true", "a,b", '"quoted"', "# not a comment", "a=b", "a:b", "é", "(", ")"),
    *(
        "^a$ ",
        "$$(Memory)",
        "$$([1+2])",
        "$ ",
        "$(DOLLAR)",
        "$(DOLLAR)(N1)",
        "$(N1:-1)",
        "$( N1)",
        "$int(N1)",
    ),
    *(
        "$(NONE)",
        "$(NONE:)",
        "$(NONE:a b/c,d)",
        "$(NONE:f(x))",
        "$(NONE:$(N1))",
        "$(NONE:$(NIL:deep))",
        "$()",
    ),
    *(
        "$(N$(NONE:1))",
        "$(P$INT(N1))",
        "$ENV(SET_VARIABLE)",
        "$ENV(UNSET)",
        "$ENV(UNSET:other)",
        "back\\slash",
    ),
    *("$INT(N2)", "$INT(R1)", "$INT(7/2)", "$INT(N2,%04d)", "$INT(N2,<%x>)", "$INT(true)", "$INT(-1,%u)"),
    *("$REAL(R1)", "$REAL(N2)", "$REAL(N2,%.2f)", "$REAL(N1,%g)", "$REAL(1.0/3)", "$REAL(1e20)"),
    *("$STRING(STR)", "$STRING(LIST)", "$STRING(STR,%-7s|)", "$STRING(P2,%.3s)", "$STRING(nothing)"),
    *(
        "$EVAL(N2)",
        "$EVAL(STR)",
        "$EVAL(1 < 2)",
        "$EVAL(LIST)",
        "$EVAL(R1)",
        "$EVAL(nothing)",
        "$EVAL({1,2})",
    ),
    *(
        "$CHOICE(1,LIST)",
        "$CHOICE(N1,a,b,c, d )",
        "$CHOICE(1,a,, ,c)",
        "$RANDOM_CHOICE(one)",
        "$RANDOM_INTEGER(4,4)",
    ),
    *("$BASENAME(P1)", "$BASENAME(P1, .tar.gz)", "$DIRNAME(P1)", "$DIRNAME(P3)", "$BASENAME(/a/b)"),
]
CONDITIONS = [
    *(
        "true",
        "False",
        "yes",
        "NO",
        "t",
        "f",
        "0",
        "1",
        "-2.5",
        "0.0",
        "1e3",
        "$(N1)",
        "$(NONE)",
        "$(NONE:1)",
    ),
    *(
        "defined N1",
        "defined NONE",
        "defined $(NONE)",
        "defined $(N1)",
        "defined LOG",
        "defined use ROLE:Submit",
    ),
    *("version >= 9.0", "version < 25.7", "version == 25.7", "version > 25.7.1", "version != 25.7.2"),
    *("$INT(0 * 3)", "$EVAL(2 > 1)", "defined V_A", "defined V_E", "defined use ROLE:Nothing"),
]
FAULTS = [
    *("junk", "two words", "else", "endif", "if 1 == 1\nendif", "if (true)\nendif", "if true", "if\nendif"),
    *("V_A @=open", "V_A@=x\n@x", "V-A = 1", "= 1", "error : stop", "use ROLE : Nothing", "use NOTHING : x"),
    *("include : /no/such/file", "include what : x", "if true\nelse\nelse\nendif", "if defined a b\nendif"),
    *(
        "V_H = $INT(LIST)",
        "V_H = $INT($(N1))",
        "V_H = $SUBSTR(P1)",
        "V_H = $INT(N1,%s)",
        "if version>=9.0\nendif",
    ),
]


class Generator(random.Random):
    def spelt(self, name):
        return self.choice([name, name, name.lower(), name.upper()])

    def piece(self, index):
        kind = self.random()
        if kind < 0.4:
            name = self.spelt(self.choice(NAMES[: index + 1]))
            return f"$({name}{self.choice(['', '', ':other', ':$(N1)'])})"
        if kind < 0.45 and index:
            return "$(V_$(WHICH))"
        if kind < 0.52:
            bounds = [self.randint(-9, 9) for _ in range(self.randint(1, 2))]
            return f"$SUBSTR({self.choice(['P1', 'LIST', 'NONE'])},{','.join(map(str, bounds))})"
        if kind < 0.62:
            letters = self.choice(["", "p", "d", "dd"]) + "".join(self.sample("nxbqau", self.randint(0, 3)))
            # For an empty part in quotes, HTCondor prints only the opening one.
            paths = ["P1"] if "q" in letters else ["P1", "P2", "P3"]
            return f"$F{letters}({self.choice(paths)})"
        return self.choice(WORDS)

    def value(self, index):
        return self.choice([" ", " ", "-"]).join(self.piece(index) for _ in range(self.randint(0, 3)))

    def statement(self, depth):
        index = self.randrange(len(NAMES))
        name = self.choice(["", "", "", "", "TOOL.", "job_router.", "Mine."]) + self.spelt(NAMES[index])
        kind = self.random()
        if kind < 0.5:
            operator = self.choice([" = ", "=", "\t=  ", " =", " = ", " : ", " += ", " word = "])
            return [f"{name}{operator}{self.value(index)}"]
        if kind < 0.6:
            middle = self.choice([[], ["# passed over \\"], [f"{self.value(index)}x\\"]])
            return [f"{name} = {self.value(index)} \\", *middle, self.choice(["", f"y{self.value(index)}"])]
        if kind < 0.72:
            body = [self.choice(["", "# gone", f"z {self.value(index)}"]) for _ in range(self.randint(0, 4))]
            return [f"{name} @=end", *body, "@end"]
        if kind < 0.8 or depth > 2:
            return [
                self.choice(["", "# comment", "# comment \\", "[section]", "include ifexist : /no/such/file"])
            ]
        lines = []
        for keyword in ["if", *["elif"] * self.randint(0, 2), *["else"] * self.randint(0, 1)]:
            lines += [f"{self.spelt(keyword)} {self.choice(['', '', '!', '! '])}{self.choice(CONDITIONS)}"]
            lines += self.statements(self.randint(0, 3), depth + 1)
        return [*lines, "endif"]

    def statements(self, count, depth=0):
        return [line for _ in range(count) for line in self.statement(depth)]

    def config(self):
        lines = self.statements(20)
        if self.random() < 0.15:
            lines.append(self.choice(FAULTS))
        ending = self.choice(["\n", "\n", " \n", "\r\n"])
        return PRELUDE + "".join(self.choice(["", "", "  ", "\t"]) + line + ending for line in lines)
