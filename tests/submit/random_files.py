"""Seeded submit files: mostly valid, with values that vary from job to job."""

from shunter.submit import command_table

FILES = {"run.sh": "#!/bin/sh\n" + "#" * 5000, "a.dat": "a" * 3_000_000, "b.dat": "b", "in/c.dat": "c" * 1500}
FILES |= {"list.txt": "a 1\nb,2\n  c\t3\n", "table.csv": "x,y\na, 4\nb,5\n"}
ENVIRONMENT = {"COLOUR": "dark red", "COUNT": "3", "BEARER_TOKEN_FILE": "token"}

UNIVERSES = [
    *["", "universe = vanilla"] * 4,
    "universe = Scheduler",
    "universe = 12",
    "universe = docker\ndocker_image = debian:13",
    'docker_image = "debian:13"',
    "universe = container\ncontainer_image = docker://debian",
    *(
        f"container_image = {image}"
        for image in ("in/", "a.sif", "/cvmfs/x/y", "osdf:///i/$(x).sif", "oras://r/i")
    ),
    "universe = local\ncontainer_image = a.sif",
    "universe = grid\ngrid_resource = batch slurm",
    "universe = grid\ngrid_resource = condor ce ce:9619\nremote_universe = vanilla",
    "universe = grid\ngrid_resource = arc ce",
    "universe = java\narguments = Main\njar_files = b.dat, x.jar",
    'universe = parallel\nmachine_count = 4\n+Node = "$(Node)"',
    "universe = vm\nvm_type = KVM\nvm_memory = 1G\nvm_disk = a:vda:w",
    "universe = vm\nvm_type = kvm\nrequest_memory = 64\nvm_disk = a:vda:w\nvm_networking = true",
]
BOOLEANS = ["true", "False", "1", "0", "$(Process) > 0", "TRUE"]
EXPRESSIONS = [
    "3",
    "$(y)",
    "JobStatus==5&&time()-QDate>60",
    '"a $(x)"',
    "a ? b : c",
    "a || b",
    "1.50",
    "(7)",
    "-2",
]
SIZES = [
    "2",
    "1",
    "0",
    "1.5G",
    "1500K",
    "$(y) GB",
    "2 mb",
    "0.1t",
    "undefined",
    "2*$(y)",
    "(0)",
    "1.0001",
    "-1",
]
VALUES = {
    "string": ["plain", "two words", '"quoted"', "$(x)_$(Cluster).$(Step)", "back\\slash", "é", "$$(Name)"],
    "boolean": BOOLEANS,
    "integer": ["0", "7", "$(y)", "2 * 3", "2.7", "010"],
    "expression": EXPRESSIONS,
    "path": ["job.$(Process).log", "in//x", "./y"],
    "list": ["a, b c"],
}
VALUES["unquoted path"] = ["a.log", '"b.log"']
VALUES["unquoted"] = VALUES["string"]
CHOICES = {
    "arguments": [
        "a  b $(x)",
        '"a \'b c\' ""d"" \'\'"',
        'a \\"b\\"',
        '""',
        "it's",
        "\"'it''s' $(Process)\"",
        "",
    ],
    "environment": [
        '"B=1 A=\'x y\' C=""q"""',
        "B=2;A=x y",
        "X=$(x); Y=",
        "$(x)=1",
        '"P=$(Process)"',
        '""',
        "A=it's",
    ],
    "env": ["B=2;A=1", '"A=1"'],
    "getenv": ["true", "false", "CO*", "colour, count", "!COUNT", "C*, !*R", "*OUN", "C*U; path", "*o*"],
    "shell": ["echo 'a b' $(x) > out"],
    "initialdir": ["in", ".", "in/", "in//../in", "$CHOICE(Step, ., in, ., in)"],
    "input": ["b.dat", "/dev/null", "$(x).dat"],
    "output": ["out.$(Process)", "/dev/null", "in/out", ""],
    "stderr": ["err.$(Row)"],
    "request_cpus": ["1", "4", "$(y)", "undefined", "TARGET.Cpus", "0", "1.5", "(1)", "true"],
    "RequestCpus": ["2"],
    "request_memory": [*SIZES, "1G, 2G", "1G, 2G, 3G", "100, RequestMemory * 2"],
    "request_disk": [*SIZES, "1G,2G"],
    "retry_request_memory": ["4G", "4G, 8G", "RequestMemory*2"],
    "retry_request_memory_max": ["8G"],
    "retry_request_memory_increase": ["1G", "RequestMemory * 2"],
    "request_gpus": ["1", "0", "$(y)", "undefined", "2"],
    "request_GPUs": ["1"],
    "request_Licences": ["1", "0", '"a.*"', "Other", "$(y) - 1", "true", '""'],
    "require_gpus": ["Capability > 7", "a || b", "a && b", "TARGET.GlobalMemoryMb > 1", "a ?: b"],
    "gpus_minimum_capability": ["7.5"],
    "gpus_maximum_capability": ["9"],
    "gpus_minimum_memory": ["4G", "100", "a + 1"],
    "gpus_minimum_runtime": ["12.4", "11", "12040", "a", "12.10"],
    "cuda_version": ["12.4", "11", "11020"],
    "requirements": [
        *("true", "Cpus > 1", "TARGET.Disk > 5 || Memory > $(y)", 'Arch == "a" && OpSysAndVer == "b"'),
        *("MY.Cpus > 1", "MY.Arch", "HasFileTransfer", 'FileSystemDomain == "x"', "GPUs > 0", "Licences"),
        *(
            "a.Cpus",
            "Cpus.a",
            "TARGET.OpSys.x",
            "HasFileTransferPluginMethods",
            'regexp("a\\.b", Name)',
            "a ? b : c",
        ),
        *("$(requirements:true) && x", "[Cpus = 1; b = Cpus].b", "RequestMemory > 1", "a) || (b"),
    ],
    "rank": EXPRESSIONS,
    "hold": BOOLEANS,
    "notification": ["never", "Error", "ALWAYS", "complete", "start"],
    "max_retries": ["3", "0"],
    "success_exit_code": ["2"],
    "retry_until": ["4", "ExitCode > 2", "a ? b : c"],
    "on_exit_remove": EXPRESSIONS,
    "kill_sig": ["9", "sigint", "SIGUSR1", "31"],
    "hold_kill_sig": ["15"],
    "concurrency_limits": ["B, a:2", "g.x"],
    "concurrency_limits_expr": ['strcat("a", Name)'],
    "accounting_group": ["physics", "g.$(x)"],
    "accounting_group_user": ["ann"],
    "nice_user": BOOLEANS,
    "deferral_time": ["100", "time() + 60"],
    "deferral_window": ["60"],
    "cron_prep_time": ["20"],
    "job_lease_duration": ["0", "600"],
    "delegate_job_gsi_credentials_lifetime": ["0", "60"],
    "kill_sig_timeout": ["5"],
    "image_size": ["5M", "100"],
    "disk_usage": ["2G"],
    "should_transfer_files": ["YES", "yes", "NO", "if_needed", "true"],
    "when_to_transfer_output": ["ON_EXIT", "on_exit_or_evict", "ON_SUCCESS"],
    "transfer_input_files": [
        "a.dat, b.dat",
        "in",
        "$(x).dat",
        '"b.dat"',
        "https://h/$(x), t+osdf:///y,b.dat",
        "in/",
    ],
    "transfer_output_files": ["a, b", '""', "$(x)"],
    "transfer_output_remaps": ['"a = b; c = davs://h/c"'],
    "transfer_plugins": ["https,zip = p.py"],
    "output_destination": ["https://h/out", "folder"],
    "transfer_executable": ["true", "false", "F"],
    "use_oauth_services": ["box, Drive", "box\nbox_oauth_permissions_r = read"],
    "scitokens_file": ["token"],
    "use_scitokens": ["auto", "true", "false"],
    "container_service_names": ["web\nweb_container_port = 80"],
    "docker_network_type": ["host", "other"],
    "java_vm_args": ["-Xmx1g  -a", "\"-Da='b c'\""],
    "batch_queue": ["short"],
    "batch_runtime": ["60 * 60"],
    "vm_checkpoint": ["false"],
    "vm_vcpus": ["2"],
    **dict.fromkeys(("stream_output", "stream_input", "transfer_output", "transfer_error"), BOOLEANS),
    "+Own": [
        *EXPRESSIONS,
        "",
        "$INT(y)",
        '"$Fn(x)$ENV(COLOUR)$(DOLLAR)"',
        '"$(JobId) $(ItemIndex)"',
        "{1,[a=2]}",
    ],
    "+Host": ['"$Ff(executable) $(OPSYS) $(OpSysAndVer) $(OPSYSVER) $(IsLinux)"'],
    "MY.own": ["$(MY.Own:1) + 1"],
    "+requestmemory": ["5"],
    "+RequestedChroot": ['"sl7"'],
    "+Requirements": ["Cpus > 0"],
    "+AccountingGroup": ['"g.u"'],
}
# Left out: one needs a Docker login, one makes the dry run print no job, one must be the same in all jobs.
PLAIN = sorted(
    command_table.PLAIN.keys() - CHOICES.keys() - {"docker_send_credentials", "max_idle", "jobset"}
)
QUEUES = [
    *("queue", "Queue 3", "queue $ENV(COUNT) - 1", "queue x in (a, b c)", "queue 2 x in [1:] (\n a b\n c\n)"),
    *(
        "queue x,y from list.txt",
        "queue x y from [::2] (\n a 1\n # no\n b, 2\n c 3\n)",
        "queue from table command_table.csv",
    ),
    *(
        "queue x matching files *.dat",
        "queue y in 1 2 0 4",
        "queue x matching dirs *",
        "queue x in [-2:] (a b c)",
    ),
]


def write_named_files(folder):
    (folder / "in").mkdir()
    (folder / "in").chmod(0o777)
    for name, content in FILES.items():
        (folder / name).write_text(content)
        (folder / name).chmod(0o755)


def command_line(random):
    if random.random() < 0.75:
        name = random.choice(list(CHOICES))
        line = f"{name} = {random.choice(CHOICES[name])}"
    else:
        _, kind, spellings = command_table.PLAIN[random.choice(PLAIN)]
        line = f"{random.choice(spellings)}={random.choice(VALUES[kind])}"
    if random.random() < 0.1:
        condition = random.choice(["true", "false", "defined x", "! defined z", "version > 24.0"])
        return f"if {condition}\n{line}\nendif"
    return line


def submit_file(random):
    lines = ["x = b", "y = 2", "executable = run.sh", random.choice(UNIVERSES)]
    lines += [command_line(random) for _ in range(random.randint(1, 12))]
    while random.random() < 0.15:
        lines += [random.choice(["queue", "queue 3"]), command_line(random)]
        lines += ["executable = ./run.sh"] * (random.random() < 0.3)
    return "\n".join([*lines, random.choice(QUEUES), ""])


# Mostly harmless items, among which are some that a step must treat differently.
WORDS = [["a", "b7", "in/c", "x-1.5"], ["/d/e", "/f"], ["osdf:///g", "osdf:///h/i"], ["1", "20", "0"]]
WORDS += [["a:b", "c:1"], ["A=1;B=x", "A=2;C=y"], ["'a'", "'b'"], ['"a"', '"7"']]
ODD_WORDS = ["null", "/dev/null", "d//e", "f/", "07", "-1", "1.50", "1e3", "true", "é", "{0}", "a=b", "a;b"]
ODD_WORDS += ["a\\b", "$(y)", "$$(z)", "a:b", "./run.sh", "b"]
ODD_NUMBERS = ["0", "010", "1.0", "1+1", "9" * 16]
CARRYING = [
    *("output = $(x)", "error = /dev/$(x)", "input = in/$(x)", "log = $(x)", "log = in/$(x).log"),
    *("+A = -$(y)", "+B = 0.$(y)", "+C = $(y)5", '+D = "$(x)" + $(y)', "+E = Name$(y)"),
    *('+F = {"$(x)", $(y)}', '+G = "a\\"$(x)"', '+H = relTime("$(y)")', "+I = 3 - $(y)"),
    *('+J = 1 /* " */ + $(y) /* " */', '+K = "$Fn(x).$INT(y,%03d)"', '+L = "$(v$(y):none)"\nv1 = one'),
    *('+M = "$Ff(x)"', "+N = 739100000846205 + $(y)", "+O = $(y) + 0.1234567890123456789"),
    *("+RequestCpus = $(y)", "+StreamOut = size(Out) > 5", '+AcctGroup = "$(x)"', "priority = $(y)"),
    *('environment = "A=$(x) B$(y)=1 B1=2"', "environment = -A=$(x)", "env = A=$(x)"),
    *("initialdir = $(x)", "batch_name = $(x)", "email_attributes = $(x),$(y)", "request_foo = $(y)"),
    *("requirements = Cpus > $(y)", 'requirements = Name == "$(x)"', "requirements = Disk$(y)"),
    *('transfer_output_remaps = "a = $(x)"', "deferral_time = $(y)", "cuda_version = $(y)"),
    *("environment = $(x)", "+P = $(x)", "shell = $(x)"),
    *("arguments = $(w) $(JobId)", "request_memory = $(y)", "transfer_input_files = b.dat, $(x)"),
]


def long_submit_file(random):
    """Enough jobs from each `queue` line for later ones to be made by filling in an earlier one."""
    lines = ["x = b", "y = 2", "w = -i $(x)", "executable = run.sh", random.choice(UNIVERSES)]
    for _ in range(random.randint(1, 3)):
        lines += [command_line(random) for _ in range(random.randint(0, 3))]
        lines += random.sample(CARRYING, random.randint(0, 4))
        words, odds = random.choice(WORDS), random.choice([0, 0.05, 0.2])
        rows = [
            f"{random.choice(ODD_WORDS if n > 11 and random.random() < odds else words)}"
            f" {random.choice(ODD_NUMBERS) if n > 11 and random.random() < odds else random.randint(1, 30)}"
            for n in range(random.choice([1, 2, 30]))
        ]
        lines += [f"queue {random.choice([1, 1, 2])} x, y from (", *rows, ")"]
        lines += [f"executable = {random.choice(['./', './/'])}run.sh"] * (random.random() < 0.5)
    return "\n".join([*lines, ""])


REDEFINED = [
    *("arguments = -i {x} --seed {y}", "arguments = \"'{x} z' {y}\"", "output = {x}", "output = out.{x}"),
    *("log = in/{x}.log", "+A = {y}", "+B = -{y}", "+C = 0.{y}", '+D = "{x}" + {y}', "+E = N{y}", "x = {x}"),
    *('environment = "A={x} B{y}=1"', "environment = A={x}", "request_memory = {y}", "executable = {x}"),
    *("requirements = Cpus > {y}", "transfer_input_files = b.dat, {x}", "priority = {y}", "input = $(x)"),
]


def repetitive_submit_file(random):
    """The same few commands, with other words, before each of many `queue` lines."""
    lines = ["x = b", "y = 2", "executable = run.sh", random.choice(UNIVERSES), command_line(random)]
    repeated, words = (
        random.sample(REDEFINED, random.randint(1, 4)),
        random.choice([*WORDS, ["a", "b", "c1"]]),
    )
    for n in range(30):
        x = random.choice(ODD_WORDS if n > 11 and random.random() < 0.1 else words)
        y = random.choice(ODD_NUMBERS) if n > 11 and random.random() < 0.1 else random.randint(1, 30)
        lines += [*(line.format(x=x, y=y) for line in repeated), "queue"]
    return "\n".join([*lines, ""])
