"""`submit --dry-run` and `config-val` beside condor_submit and condor_config_val, on files of many shapes."""

from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

from bench import workload
from bench.measure import SHUNTER, Cost, measure, print_table, scratch_folder
from bench.route import cell
from tests.reference import dry_run, tools

SIZES = (1, 1000, 100_000)

_FROM_ROWS = """\
arguments = "--input $(sample) --seed $(seed) --label '$(sample) $(Process)'"
output = $(sample).out
error = $(sample).err
log = jobs.log
request_memory = $(memory)
request_disk = 2GB
should_transfer_files = YES
transfer_input_files = common.tar, $(sample).dat
requirements = OpSysMajorVer == 9 && Memory > $(memory)
+Sample = "$(sample)"
queue sample, seed, memory from (
"""


def _sweep(count: int, random: Random) -> str:
    return (
        "arguments = --seed $(Process)\noutput = out.$(Process)\nrequest_memory = 2000\n"
        f'+Sample = "run$(Process)"\nqueue {count}\n'
    )


def _unique_rows(count: int, random: Random) -> str:
    rows = (f"s{random.getrandbits(48):x} {n} {random.randrange(100, 64_000)}\n" for n in range(count))
    return _FROM_ROWS + "".join(rows) + ")\n"


def _file_rows(count: int, random: Random) -> str:
    rows = (f"data/{random.getrandbits(48):x}.root\n" for _ in range(count))
    commands = "arguments = $(file)\noutput = $Fn(file).out\ntransfer_input_files = $(file)\n"
    return commands + "queue file from (\n" + "".join(rows) + ")\n"


def _argument_rows(count: int, random: Random) -> str:
    rows = (f"-i data/{random.getrandbits(48):x}.root --seed {n}\n" for n in range(count))
    return "output = out.$(Process)\nqueue arguments from (\n" + "".join(rows) + ")\n"


def _many_attributes(count: int, random: Random) -> str:
    values = ('"text {}"', "{}", "RequestCpus * {}", '"job $(Process) of {}"', "$(Process) + {}")
    lines = (f"+Attribute{n} = {values[n % len(values)].format(n)}\n" for n in range(50))
    return "".join(lines) + f"queue {count}\n"


def _long_environment(count: int, random: Random) -> str:
    entries = " ".join(f"NAME_{n}=/opt/{random.getrandbits(96):x}" for n in range(100))
    return f'environment = "JOB=$(Process) {entries}"\nqueue {count}\n'


def _many_statements(count: int, random: Random) -> str:
    return "".join(
        f"arguments = {random.getrandbits(48):x}\noutput = out.{n}\n+Number = {n}\nqueue\n"
        for n in range(count)
    )


def _many_clusters(count: int, random: Random) -> str:
    folder = ("/bin/", "/bin/./")
    return "".join(f"executable = {folder[n % 2]}true\narguments = {n}\nqueue\n" for n in range(count))


def _many_variables(count: int, random: Random) -> str:
    return "".join(f"my_run.v{n} = {random.getrandbits(48):x}\n" for n in range(count)) + "queue\n"


SUBMIT_FILES: dict[str, Callable[[int, Random], str]] = {
    "`queue N`": _sweep,
    "`queue from`, unique rows": _unique_rows,
    "50 attributes, 20 unique": _many_attributes,
    "an environment of 100, one unique": _long_environment,
    "a `queue` line for each job": _many_statements,
    "a cluster for each job": _many_clusters,
    "`queue file from`, with `$Fn` and input files": _file_rows,
    "`queue arguments from`": _argument_rows,
    "one job, N variables": _many_variables,
}
QUESTIONS: dict[str, Callable[[int], list[str]]] = {
    "one value": lambda count: ["SETTING_0"],
    "`-verbose`, up to 1,000 values": lambda count: ["-verbose", *map(_setting, range(min(count, 1000)))],
    "`-dump`": lambda count: ["-dump"],
    "`-dump -verbose`": lambda count: ["-dump", "-verbose"],
    "`-summary`": lambda count: ["-summary"],
}


def _setting(number: int) -> str:
    return f"SETTING_{number}"


def _run(argv: list[object], config: Path, count: int, **options: object) -> Cost:
    (out := config.with_name("out")).touch()
    out.chmod(0o666)
    runs = 1 if count > 1000 else 5
    cost = measure(argv, {"CONDOR_CONFIG": config}, runs=runs, output=out, **options)
    assert out.stat().st_size, f"{argv} printed nothing"
    return cost


def _submit_cells(scratch: Path, make: Callable[[int, Random], str], count: int) -> tuple[str, str]:
    """The dry run beside HTCondor's, and `route` of the same file."""
    # Given a collector, even a dry run of condor_submit would ask it for the schedd.
    config = tools.root_config(scratch, "COLLECTOR_HOST =\n")
    head = f'executable = /bin/true\ninitialdir = {scratch}\n+x509UserProxyVOName = "vo00"\n'
    (file := scratch / "jobs.sub").write_text(head + make(count, Random(count)))
    (site := scratch / "site.conf").write_text(tools.HOST_SETTINGS + workload.site(2))
    user = dry_run.USER.pw_uid, dry_run.USER.pw_gid
    reference = _run([tools.program("condor_submit"), "-dry-run", "-", file], config, count, user=user)
    ours = _run([SHUNTER, "submit", "--dry-run", file], config, count)
    return cell(ours, reference), cell(_run([SHUNTER, "route", "-c", site, file], config, count))


def _submit_rows(scratch: Path) -> Iterator[tuple[str, ...]]:
    for name, make in SUBMIT_FILES.items():
        dry_runs, routings = zip(*(_submit_cells(scratch, make, count) for count in SIZES), strict=True)
        yield name, *dry_runs, routings[-1]


def _config_cell(scratch: Path, question: Callable[[int], list[str]], count: int) -> str:
    config = tools.root_config(scratch, "".join(f"{_setting(n)} = $(LOCAL_DIR)/{n}\n" for n in range(count)))
    reference = _run([tools.program("condor_config_val"), *question(count)], config, count)
    return cell(_run([SHUNTER, "config-val", *question(count)], config, count), reference)


def main() -> None:
    sizes = [f"{count:,}" for count in SIZES]
    with scratch_folder() as scratch:
        print_table(["`submit --dry-run`, N jobs", *sizes, f"`route`, {sizes[-1]}"], _submit_rows(scratch))
        rows = (
            (name, *(_config_cell(scratch, question, count) for count in SIZES))
            for name, question in QUESTIONS.items()
        )
        print_table(["`config-val`, N settings", *sizes], rows)
