"""What one route's attributes become."""

import pytest

from shunter import load_router, read_ads
from tests.lint.sites import job_text, site, write

MACROS = r"""N = 4
SUM = 1 + 2
WORD = cms
QUEUE_cms = long
TEST = TARGET.n > 1
BOTH = set_a = 1; set_b = 2;
SLASH = a\\b
"""


def route(attributes):
    return f'{MACROS}JOB_ROUTER_ENTRIES @=jre\n[ name = "R"; TargetUniverse = 5; {attributes} ]\n@jre\n'


def statements(converted):
    return [line for line in converted.body("R") if line != "TargetUniverse = 5" and line[0] != "#"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            'eval_set_z = 1; eval_set_A = z; set_y = 2; set_b = 3; delete_d = false; copy_c = "e"',
            ["COPY c e", "DELETE d", "SET y 2", "SET b 3", "EVALSET A z", "EVALSET z 1"],
        ),
        ("Requirements = TARGET.a > 1 && MY.b", ["REQUIREMENTS a > 1 && MY.b"]),
        ("set_Requirements = TARGET.a > 1", ["SET Requirements TARGET.a > 1"]),
        ("k = 1 + 2; Requirements = TARGET.k > k * 2", ["REQUIREMENTS k > (1 + 2) * 2"]),
        ("k = 3; set_a = k; eval_set_b = k + TARGET.n", ["SET a k", "EVALSET b 3 + MY.n"]),
        ("set_a = b ?: c + 1", ["SET a b ?: (c + 1)"]),
        ("set_a = b && c ?: d ?: -1", ["SET a (b && c) ?: d ?: (-1)"]),
        ("set_a = b ? c ?: 1 : 2", ["SET a b ? c ?: 1 : 2"]),
        ("set_a = 2K", ["SET a 2048.0"]),
        (r'set_a = "x\\d \"q\" ?: 2K"', [r'SET a "x\d \"q\" ?: 2K"']),
        (r'eval_set_a = "x\\\\d"', [r'EVALSET a "x\\d"']),
        ('set_a = "one"  "two"', ['SET a "onetwo"']),
        ('set_a = "$$(Cpus:1)"', ['SET a "$$(Cpus:1)"']),
        ('set_a = $(SUM) * 2; set_b = "x$(WORD)"', ["SET a $(SUM) * 2", 'SET b "x$(WORD)"']),
        ("set_a = b ?: $(SUM); set_c = b ?: $(N)", ["SET a b ?: ($(SUM))", "SET c b ?: $(N)"]),
        ('set_a = "$(QUEUE_$(WORD))"; set_b = $INT(SUM)', ['SET a "$(QUEUE_$(WORD))"', "SET b $INT(SUM)"]),
        ("$(BOTH) set_$(WORD) = 3", ["SET a 1", "SET b 2", "SET cms 3"]),
        ('set_a = "$(SLASH)"', [r'SET a "a\b"']),
        ('set_a = "$(MY.Owner)"', ['SET a ""']),
        ('v = 5; set_a = "$(DOLLAR)(v)"', ["v = 5", 'SET a "$(v)"']),
        ("Requirements = $(TEST)", ["REQUIREMENTS n > 1"]),
        ("MaxJobs = $(N); JobFailureTest = TARGET.x", ["MaxJobs = $(N)", "JobFailureTest = MY.x"]),
        ('GridResource = "condor localhost localhost"', []),
        ('set_default_queue = "grid"', ["default_queue = grid"]),
        ('default_queue = "a b"', ['EVALMACRO default_queue "a b"']),
        ("set_default_maxWallTime = 10 + 5", ["default_maxWallTime = (10 + 5)"]),
        ("set_default_maxMemory = RequestCpus * 10", ["default_maxMemory = (RequestCpus * 10) ?: 2000"]),
        ('set_default_pilot_job_env = "A=1"', ['default_pilot_job_env = "A=1"']),
        (
            'set_default_xcount = 8; set_default_CERequirements = "default_xcount"',
            ["default_xcount = 8", "SET default_xcount 8", 'SET default_CERequirements "default_xcount"'],
        ),
        ("eval_set_a = AuthTokenSubject", ["EVALSET a orig_AuthTokenSubject"]),
        (
            "eval_set_z = orig_RequestCpus",
            ["COPY RequestCpus orig_RequestCpus", "EVALSET z orig_RequestCpus"],
        ),
    ],
)
def test_statements(convert, old, new):
    assert statements(convert(route(old))) == new


@pytest.mark.parametrize(
    ("old", "new", "rule"),
    [
        ("k = a || b; Requirements = k && c", ["REQUIREMENTS a || b && c"], "kept-quirk"),
        ("k = 2; eval_set_x = a / b * k", ["EVALSET x 2 * a / b"], "kept-quirk"),
        (r'eval_set_a = "x\\d"', ['EVALSET a "xd"'], "kept-quirk"),
        ("eval_set_a = TARGET.b", ["EVALSET a TARGET.b"], "kept-quirk"),
        (r'set_a = "x\ny"', [r'EVALSET a "x\ny"'], "changed-value"),
        ("Requirements = time() > a", ["REQUIREMENTS time() > a"], "changed-value"),
        ("maxMemory = 9", ["EVALSET maxMemory 9"], "changed-value"),
        ("eval_set_xcount = 4", ["EVALSET xcount 4"], "changed-value"),
        ("set_BatchRuntime = 60", ["SET BatchRuntime 60"], "overwritten"),
        (
            'eval_set_Environment = "A=1"',
            ['EVALSET Environment "A=1"', "COPY Environment orig_environment"],
            "overwritten",
        ),
        ('copy_Environment = "Mine"', ["COPY Environment Mine"], "changed-value"),
        ('copy_Requirements = "Mine"', ["COPY Requirements Mine"], "changed-value"),
        ("set_maxMemory = RequestMemory", ["SET maxMemory RequestMemory"], "changed-value"),
        ("RequestMemory = 9", [], "no-effect"),
        ("copy_a = b", [], "no-effect"),
        ("delete_BatchRuntime = true", [], "no-effect"),
        ("set_a = $(ELSEWHERE)", ["SET a $(ELSEWHERE)"], "undefined-macro"),
        ("$(ELSEWHERE)", [], "undefined-macro"),
        ("Requirements = a > $(N)", ["REQUIREMENTS a > 4"], "macro-written-out"),
    ],
)
def test_warnings(convert, old, new, rule):
    converted = convert(route(old))
    assert statements(converted) == new
    assert [each["rule"] for each in converted.findings if each["severity"] == "warning"] == [rule]


EVERY_DEFAULT = "".join(
    f"set_default_{name} = 1; " for name in ("xcount", "maxMemory", "maxWallTime", "queue", "pilot_job_env")
)
SLURM = 'TargetUniverse = 9; GridResource = "batch slurm"; '


@pytest.mark.parametrize(
    ("old", "job", "present", "absent"),
    [
        ("eval_set_WantWholeNode = xcount > 4", "", ["RequestCpus = 1"], []),
        ("set_WantWholeNode = xcount > 4 || Big", "Big = true", ["OriginalCpus = 1"], []),
        (SLURM + "set_WantWholeNode = Big || Huge", "Big = true", ["RequestCpus = 1"], []),
        ("set_xcount = Cores; set_default_xcount = 2", "", ["RequestCpus = 2"], []),
        ("set_xcount = Cores; set_default_xcount = 2", "Cores = 3", ["RequestCpus = 3"], []),
        ("set_maxWallTime = Hours * 60", "", ["BatchRuntime = 259200"], []),
        ("set_default_CERequirements = Wanted", "", ['CERequirements = "CondorCE"'], []),
        (SLURM + 'set_queue = Part; set_default_queue = "d"', "", ['BatchQueue = "d"'], []),
        (
            SLURM + 'set_queue = "q"',
            'BatchQueue = "a"\nremote_queue = "b"',
            ['BatchQueue = "q"'],
            ["remote_q"],
        ),
        ("eval_set_OriginalCpus = 3", "WantWholeNode = true", ["OriginalCpus = 3"], ["kept_"]),
    ],
)
def test_the_stock_transforms_give_what_the_old_defaults_gave(
    convert, shunter, tmp_path, old, job, present, absent
):
    (tmp_path / "new.conf").write_text(convert(route(old)).text)
    (tmp_path / "jobs").write_text(f'Owner = "a"\nJobUniverse = 5\n{job}\n')
    result = shunter("route", "-c", "new.conf", "jobs")
    assert set(present) <= set(result.out.split("\n")), result.err
    assert not [text for text in absent if text in result.out]


@pytest.mark.parametrize(
    ("old", "topics"),
    [
        ("", ["`default_*`", "`WantWholeNode", "`Requirements`"]),
        ("set_Requirements = true; set_WantWholeNode = false", ["`default_*`"]),
        (SLURM, ["`default_*`", "`BatchQueue`"]),
        (SLURM + EVERY_DEFAULT + 'eval_set_remote_queue = "q"', []),
    ],
)
def test_changes_in_the_stock_configuration_are_named_where_they_matter(convert, old, topics):
    notes = convert(route(old)).reported("stock-change")
    assert all(topic in note for topic, note in zip(topics, notes, strict=True))


def test_the_remedies_for_changes_in_the_stock_configuration_work(tmp_path):
    remedies = (
        "default_maxMemory = $(MY.default_maxMemory:2000)\nEVALSET WantWholeNode WantWholeNode =?= true"
    )
    job = write(tmp_path, job_text("default_maxMemory = 3000\nWantWholeNode = undefined"), "job.ad")
    routed = [
        load_router(write(tmp_path, site(f"TargetUniverse = 5\n{lines}"))).route(next(read_ads(job))).ad
        for lines in ("", remedies.split("\n")[1], remedies)
    ]
    assert [ad and ad.text("RequestMemory") for ad in routed] == [None, "2000", "3000"]


def test_a_batch_queue_that_never_counted(convert):
    assert convert(route(SLURM + 'set_BatchQueue = "q"')).reported("changed-value")


def test_a_plain_router_keeps_its_attributes(convert):
    old = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\n" + route("set_default_queue = 1; set_RequestCpus = 2")
    assert statements(convert(old, "--no-defaults")) == ["SET default_queue 1", "SET RequestCpus 2"]


def test_values_outlast_the_stock_transforms_on_their_own_route_only(convert, shunter, tmp_path):
    old = """JOB_ROUTER_ENTRIES @=jre
    [ name = "R"; TargetUniverse = 5; Requirements = TARGET.big; set_RequestMemory = n * 2;
      set_RequestCpus = TARGET.Cpus ]
    [ name = "S"; TargetUniverse = 5; ]
    @jre
    JOB_ROUTER_ROUTE_NAMES = R S
    """
    (tmp_path / "new.conf").write_text(convert(old).text)
    job = 'Owner = "a"\nJobUniverse = 5\nkept_RequestMemory = 1\nkeep_RequestMemory = true\n'
    (tmp_path / "jobs").write_text(f"{job}big = true\n\n{job}")
    big, small = shunter("route", "-c", "new.conf", "jobs").out.split("\n\n")[:2]
    assert {"RequestMemory = n * 2", "RequestCpus = TARGET.Cpus"} <= set(big.split("\n"))
    assert "RequestMemory = 2000" in small.split("\n")


def test_comments_follow_their_statements(convert):
    old = """# Not this.

# About the routes.
JOB_ROUTER_ENTRIES @=jre
/***** About R. *****/
[ name = "R"; TargetUniverse = 5;
  eval_set_b = 2; // about b
  # about a \\
  set_a = "/* text */";
  /* about c */ delete_c = true;
  # the end
]
@jre
"""
    converted = convert(old)
    assert "\n\n# About the routes.\n# About R.\nJOB_ROUTER_ROUTE_R" in converted.text
    expected = [
        "# about c",
        "DELETE c",
        "# about a",
        'SET a "/* text */"',
        "# about b",
        "EVALSET b 2",
        "# the end",
    ]
    assert converted.body("R")[1:] == expected


def test_long_lines_are_wrapped_outside_strings(convert):
    clauses = " && ".join(f'a{number} == "x, y && z"' for number in range(40))
    converted = convert(route(f"Requirements = {clauses}"))
    assert max(map(len, converted.text.split("\n"))) <= 100
    assert statements(converted) == [f"REQUIREMENTS {clauses}"]


def test_the_macros_that_stay_are_carried_over(convert):
    text = convert(route('set_a = "$(QUEUE_$(WORD))"')).text
    assert "\nWORD = cms\nQUEUE_cms = long\n" in text
    assert "SUM" not in text


def test_job_transforms(convert):
    converted = convert(
        "JOB_TRANSFORM_T = [ Requirements = a; set_default_queue = b ?: c ]\nJOB_TRANSFORM_U = SET a 1\n"
    )
    assert converted.body("T") == ["REQUIREMENTS a", "SET default_queue b ?: c"]
    assert "JOB_TRANSFORM_U" not in converted.text
    assert "ROUTE_NAMES" not in converted.text
