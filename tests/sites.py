"""Seeded sites and jobs, and edits to the sites."""

CONDITIONS = (
    "RequestGPUs >= 1",
    "(xcount ?: 1) > 4",
    'Owner == "astro"',
    'regexp("^(bio|chem)", Owner) && RequestCpus < 8',
    "maxMemory > 4000 || RequestGPUs =?= 2",
    'queue =?= "long" || (Owner == "chem" && maxWallTime =!= undefined)',
    "!(RequestCpus > 1)",
)
STATEMENTS = (
    "default_queue = short",
    "default_queue = $(SITE_QUEUE)",
    "default_maxMemory = 3000",
    "default_maxWallTime = 600",
    "default_xcount = 2",
    'default_pilot_job_env = "SITE=example"',
    'SET BatchQueue "gpu"',
    'SET batch_queue "gpu"',
    "SET Share RequestCpus * 2",
    "DEFAULT maxMemory 2500",
    "EVALSET xcount RequestCpus",
    "EVALSET maxMemory (maxMemory ?: 2000) * 1.1",
    "EVALSET RequestMemory 9999",
    'EVALSET BatchProject strcat("grid_", Owner)',
    'SET Label "$(MY.Owner)-$(SITE_QUEUE)"',
    "COPY Owner SiteUser",
    "COPY /^Request(.*)/ Asked\\1",
    "RENAME Cmd OldCmd",
    "DELETE RequestGPUs",
    "if defined MY.xcount\n  SET Wide true\nelse\n  SET Wide false\nendif",
    'EVALMACRO big (maxMemory ?: 0) > 4000\nif $(big)\n  SET BatchQueue "himem"\nendif',
    'EVALMACRO odd queue =?= "long"\nif $(odd)\n  error : no long queue here\nendif',
)
DESTINATIONS = (
    'TargetUniverse = 9\nGridResource = "batch slurm"',
    'TargetUniverse = 9\nGridResource = "batch slurm"',
    "TargetUniverse = 5",
)
_OPTIONAL = {
    "RequestGPUs": (0, 1, 2),
    "xcount": (1, 8),
    "maxMemory": (2000, 8000),
    "maxWallTime": (60, 1440),
    "queue": ('"long"', '"short"'),
    "Environment": ('"A=1 B=2"',),
    "AuthTokenSubject": ('"pilot"',),
}


class Site:
    def __init__(self, dice):
        self.dice = dice
        self.queue = "grid"
        self.made = 0
        self.routes = [self.new_route() for _ in range(dice.randint(1, 4))]
        self.post = dice.sample(STATEMENTS, dice.randint(0, 2))

    def new_route(self):
        dice = self.dice
        self.made += 1
        return {
            "name": f"R{self.made}",
            "condition": dice.choice((*CONDITIONS, None)),
            "destination": dice.choice(DESTINATIONS),
            "body": dice.sample(STATEMENTS, dice.randint(0, 4)),
        }

    def edit(self):
        dice = self.dice
        route = dice.choice(self.routes)
        match dice.randrange(8):
            case 0:
                self.routes.insert(dice.randint(0, len(self.routes)), self.new_route())
            case 1 if len(self.routes) > 1:
                self.routes.remove(route)
            case 2:
                dice.shuffle(self.routes)
            case 3:
                route["condition"] = dice.choice((*CONDITIONS, None))
            case 4 if route["body"]:
                route["body"].remove(dice.choice(route["body"]))
            case 5:
                self.queue = dice.choice(("grid", "main"))
            case 6:
                self.post = dice.sample(STATEMENTS, dice.randint(0, 2))
            case _:
                route["body"].append(dice.choice(STATEMENTS))

    def __str__(self):
        lines = [f"SITE_QUEUE = {self.queue}"]
        for route in self.routes:
            condition = [f"REQUIREMENTS {route['condition']}"] * bool(route["condition"])
            lines += [f"JOB_ROUTER_ROUTE_{route['name']} @=end", route["destination"], *condition]
            lines += [*route["body"], "@end"]
        lines.append(f"JOB_ROUTER_ROUTE_NAMES = {' '.join(route['name'] for route in self.routes)}")
        if self.post:
            names = "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES"
            lines += ["JOB_ROUTER_TRANSFORM_Site @=end", *self.post, "@end", f"{names} = $({names}) Site"]
        return "\n".join(lines) + "\n"


def job(cluster=1, **attributes):
    """A long-form ad. The values are expressions, and None leaves an attribute out."""
    usual = {"ClusterId": cluster, "ProcId": 0, "JobUniverse": 5, "JobStatus": 1, "Owner": '"astro"'}
    usual |= {"Cmd": '"pilot.sh"', "Requirements": "true", "RequestCpus": 1}
    return (
        "".join(f"{name} = {value}\n" for name, value in (usual | attributes).items() if value is not None)
        + "\n"
    )


def random_jobs(dice, count):
    return "".join(
        job(
            cluster,
            Owner=dice.choice(('"astro"', '"bio"', '"chem"')),
            RequestCpus=dice.choice((1, 8)),
            JobUniverse=dice.choice((5,) * 9 + (7,)),
            **{name: dice.choice(values) for name, values in _OPTIONAL.items() if dice.random() < 0.4},
        )
        for cluster in range(1, count + 1)
    )


def slurm_routes(**bodies):
    """One Slurm route for each keyword, in order. The first route's body starts on line 4."""
    blocks = [
        f"JOB_ROUTER_ROUTE_{name} @=end\n{DESTINATIONS[0]}\n{body}\n@end\n" for name, body in bodies.items()
    ]
    return "".join(blocks) + f"JOB_ROUTER_ROUTE_NAMES = {' '.join(bodies)}\n"
