"""`shunter prove` and `[[claim]]`, as a site uses them."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import shunter as api
from tests.conftest import EXAMPLES
from tests.sites import job

NO_GPUS = "(RequestGPUs ?: 0) <= 0"
NOT_GPU_PARTITION = 'BatchQueue != "gpu"'


def site(*routes, extra=""):
    """Routes named A, B, C..., each of them the given lines on Slurm."""
    names = "ABCDEFGH"[: len(routes)]
    blocks = (
        f'JOB_ROUTER_ROUTE_{name} @=end\n{body}\nGridResource = "batch slurm"\n@end\n'
        for name, body in zip(names, routes, strict=True)
    )
    return "".join(blocks) + f"JOB_ROUTER_ROUTE_NAMES = {' '.join(names)}\n{extra}\n"


@pytest.fixture
def prove(shunter, write):
    """Runs `prove`, with text for each configuration, and gives its status and answers."""

    def run(*arguments, **configurations):
        files = [
            part
            for flag, text in configurations.items()
            for part in (f"--{flag}", write(f"{flag}.conf", text))
        ]
        result = shunter("prove", *files, *arguments, "--format", "json", "--timeout", 20)
        return result.status, json.loads(result.out)

    return run


def verdicts(answers):
    return [answer["verdict"] for answer in answers]


def job_of(answer, write):
    (job,) = api.read_ads(write("job.ad", answer["job"]))
    return job


def test_each_route_gets_a_job_that_takes_it(prove, write):
    text = site(
        'REQUIREMENTS regexp("^cms$", vo)', 'REQUIREMENTS vo == "cms"', "REQUIREMENTS xcount % 7 == 3"
    )
    status, answers = prove("--router", "shunter", config=text)
    router = api.load_router("config.conf")
    taken = [router.route(job_of(answer, write)).route for answer in answers]
    assert (status, [route and route.name for route in taken]) == (0, ["A", "B", "C", None])


def test_several_routes_cover_one_together(prove):
    conditions = "xcount <= 8", 'Owner == "x"', "xcount > 8", "xcount > 4"
    status, answers = prove(config=site(*(f"REQUIREMENTS {each}" for each in conditions), ""))
    assert (status, verdicts(answers)[3], answers[3]["job"]) == (1, "proved", None)
    assert answers[3]["remarks"][0]["text"] == "A and C take every job that it would"


@pytest.mark.parametrize(("router", "status"), [("htcondor", 1), ("shunter", 0)])
def test_it_follows_the_router_that_the_site_runs(prove, router, status):
    assert prove("--router", router, config=site("REQUIREMENTS MY.xcount > 1"))[0] == status


def test_with_round_robin_no_route_covers_another(prove):
    text = site("", "SET Second true", extra="JOB_ROUTER_ROUND_ROBIN_SELECTION = true")
    assert prove(config=text)[0] == 0
    assert prove("--given", "Second is undefined", "--then", "Second is undefined", config=text)[0] == 1


@pytest.mark.parametrize(
    ("file", "given", "then", "verdict"),
    [
        ("explain/equals.conf", f"{NO_GPUS} && CUDACapability is undefined", 'RouteName != "Gpu"', "refuted"),
        (
            "explain/equals-fixed.conf",
            f"{NO_GPUS} && CUDACapability is undefined",
            'RouteName != "Gpu"',
            "proved",
        ),
        ("explain/memory.conf", "maxMemory >= 10", "RequestMemory > SOURCE.maxMemory", "refuted"),
        (
            "explain/memory-fixed.conf",
            "maxMemory >= 10 && maxMemory < 1e9",
            "RequestMemory > SOURCE.maxMemory",
            "proved",
        ),
        ("prove/gpu.conf", NO_GPUS, NOT_GPU_PARTITION, "refuted"),
        ("prove/repaired.conf", NO_GPUS, NOT_GPU_PARTITION, "proved"),
    ],
)
def test_the_manuals_mistakes_and_their_repairs(prove, file, given, then, verdict):
    status, answers = prove("-c", EXAMPLES / file, "--given", given, "--then", then)
    assert (status, verdicts(answers)) == (verdict != "proved", [verdict])


@pytest.mark.parametrize(
    ("body", "given", "then", "verdict", "odd"),
    [
        ("EVALSET Half xcount / 2", "xcount > 1", "Half >= 1", "refuted", ["xcount"]),
        ("EVALSET Half xcount / 2", "isInteger(xcount) && xcount > 1", "Half >= 1", "proved", []),
        ("", "isInteger(maxWallTime) && maxWallTime > 0", "BatchRuntime > 0", "refuted", ["maxWallTime"]),
        (
            "EVALSET maxMemory min({maxMemory ?: 1, 8000})",
            "true",
            "isError(RequestMemory) || RequestMemory <= 8000",
            "proved",
            [],
        ),
        ('SET Path "/home/$(MY.Owner)/x"', 'Owner != ""', 'regexp("^/home/.+/x$", Path)', "proved", []),
        ('SET Path "/home/$(MY.Owner)/x"', "true", '!regexp("\\.\\.", Path)', "refuted", []),
        (
            "",
            'AuthTokenSubject =?= "a"',
            'orig_AuthTokenSubject == "a" && AuthTokenSubject is undefined',
            "proved",
            [],
        ),
        ("EVALMACRO big xcount > 8\nif $(big)\nSET Big true\nendif", "xcount >= 9", "Big", "proved", []),
        ("EVALMACRO big xcount > 8\nif $(big)\nSET Big true\nendif", "xcount >= 8", "Big", "refuted", []),
        ('EVALSET Group userMap("M", Owner)', 'regexp("^cms\\d+$", Owner)', 'Group == "cms"', "proved", []),
        ('EVALSET Group userMap("M", Owner)', 'regexp("^cms", Owner)', 'Group == "cms"', "refuted", []),
        ("SET Sum $(MY.n) + 1", "n =?= 2", "Sum == 3", "proved", []),
        ("SET Late time() > 4000000000", "true", "!Late", "refuted", []),
        ("EVALSET Draw random(10)", "true", "Draw < 10", "proved", []),
        ("EVALSET Draw random(10)", "true", "Draw < 9", "refuted", []),
    ],
)
def test_claims_follow_the_whole_chain(prove, body, given, then, verdict, odd):
    maps = "JOB_ROUTER_CLASSAD_USER_MAP_NAMES = M\nCLASSAD_USER_MAPDATA_M = * /^cms[0-9]+$/ cms"
    _, (answer,) = prove("--given", given, "--then", then, config=site(body, extra=maps))
    assert (answer["verdict"], answer["odd"]) == (verdict, odd)


def test_overflow_covers_jobs_that_pass_a_full_route(prove):
    claim = "--given", "xcount > 8", "--then", 'RouteName == "A"'
    text = site("REQUIREMENTS xcount > 8", "")
    assert (prove(*claim, config=text)[0], prove(*claim, "--overflow", config=text)[0]) == (0, 1)


def test_repeated_conditions_must_all_hold(prove):
    assert prove("--then", "false", "--then", "true", config=site(""))[0] == 1
    assert prove("--given", "n > 1", "--given", "m > n", "--then", "m > 1", config=site(""))[0] == 0


@pytest.mark.parametrize(
    "condition",
    [
        'stringList_regexpMember("^/cms", AuthTokenGroups)',
        'split(x509UserProxyFirstFQAN, "/")[0] == "cms"',
        'splitUserName(User)[1] == "example.org"',
        'regexps("^([a-z]+)[0-9]+$", Owner, "\\1") == "cms"',
        "stringListSize(DESIRED_Sites) > 1",
    ],
)
def test_a_job_is_found_past_a_function_that_is_not_modelled(prove, condition):
    assert (
        prove("--router", "shunter", config=site(f"REQUIREMENTS {condition}"))[1][0]["verdict"] == "refuted"
    )


def test_a_maps_result_is_known_around_its_groups(prove):
    maps = "JOB_ROUTER_CLASSAD_USER_MAP_NAMES = M\nCLASSAD_USER_MAPDATA_M = * /^(atl)(.*)$/ group_\\1"
    text = site('EVALSET G userMap("M", Owner) ?: "group_none"', extra=maps)
    assert prove("--then", 'regexp("^group_", G)', config=text)[0] == 0
    assert verdicts(prove("--then", 'G != "group_atl"', config=text)[1]) == ["refuted"]


def test_a_proof_names_the_changes_that_it_does_not_cover(prove):
    new = site("MaxJobs = 0", extra="JOB_TRANSFORM_NAMES = T\nJOB_TRANSFORM_T = SET xcount 64")
    (answer,) = prove(old=site(""), new=new)[1]
    remarks = " ".join(remark["text"] for remark in answer["remarks"])
    assert (answer["verdict"], "MaxJobs of route A" in remarks, "JOB_TRANSFORM_T " in remarks) == (
        "proved",
        True,
        True,
    )


def test_a_claim_about_no_job_says_so(prove):
    _, (answer,) = prove("--given", "xcount > 2 && xcount < 1", "--then", "false", config=site(""))
    assert (answer["verdict"], answer["remarks"][0]["text"]) == (
        "proved",
        "it holds only because no such job is routed",
    )


@pytest.mark.parametrize(
    ("body", "extra", "construct", "place"),
    [
        ('EVALSET Out eval("1")', "", "`eval()`", "config.conf:2"),
        (
            "SET Out 1",
            "JOB_ROUTER_HOOK_KEYWORD = H\nH_HOOK_TRANSLATE_JOB = /bin/cat",
            "translate hook",
            "config.conf:7",
        ),
    ],
)
def test_unknown_names_the_construct_and_its_line(prove, body, extra, construct, place):
    status, (answer,) = prove("--then", "Out == 1", config=site(body, extra=extra))
    assert (status, answer["verdict"], answer["remarks"][0]["place"]) == (1, "unknown", place)
    assert construct in answer["remarks"][0]["text"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('REQUIREMENTS vo == "a" || vo == "b"', 'REQUIREMENTS member(vo, {"B", "A"})'),
        ('REQUIREMENTS vo == "cms"', 'REQUIREMENTS regexp("^CMS$", vo, "i")'),
        ("SET RequestMemory 4000\nSET Site 1", "EVALSET   site 1"),
        ("v = 5\nEVALSET Out n * $(v)", "EVALSET Out 5 * n"),
        (
            'EVALSET Out eval(Formula)\nSET B "$INT(MY.n)"',
            '# the same\nEVALSET Out eval( Formula )\nSET B "$INT(MY.n)"',
        ),
        ('EVALSET Out replace("a", s ?: "", "b")', 'EVALSET Out replace("a", s is undefined ? "" : s, "b")'),
        ("if defined MY.s\nSET A 1\nelse\nSET A 2\nendif", "SET A 2\nif defined MY.s\nSET A 1\nendif"),
    ],
)
def test_a_clean_up_is_proved(prove, old, new):
    assert verdicts(prove("--router", "shunter", old=site(old, ""), new=site(new, ""))[1]) == ["proved"]


def test_each_kind_of_change_gets_a_job_and_a_line(prove, write):
    old = site("REQUIREMENTS xcount > 8\ndefault_maxMemory = 4000", "COPY /^Want.*/ orig_\\0")
    new = site("REQUIREMENTS xcount >= 8\ndefault_maxMemory = 5000", "COPY /^Want.*/ orig_\\0")
    status, answers = prove(old=old, new=new)
    assert status == 1
    assert [(answer["claim"], answer["remarks"][1]["place"]) for answer in answers] == [
        ("no job moves from route B to route A", "new.conf:2"),
        ("route A gives every job the same RequestMemory", "new.conf:3"),
    ]
    assert job_of(answers[0], write)["xcount"] == 8


@pytest.mark.parametrize(
    ("old", "new", "headline"),
    [
        ("REQUIREMENTS n > 8", "REQUIREMENTS n >= 8", "changed: a job that took no route now takes route A"),
        ("SET Site 1", "SET Site 2", "changed: route A now gives a job a different Site"),
        ("", "if defined MY.n\nerror : no\nendif", "changed: route A now fails for different jobs"),
        ('EVALSET Site eval("1")', "SET Site 1", "unknown: whether route A "),
    ],
)
def test_a_comparison_says_what_happens(shunter, write, old, new, headline):
    result = shunter("prove", "--old", write("old.conf", site(old)), "--new", write("new.conf", site(new)))
    assert result.out.startswith(headline)


def test_routes_that_change_alike_are_each_named(shunter, write):
    old = site("REQUIREMENTS n > 8\ndefault_queue = cpu", "default_queue = cpu")
    new = old.replace("= cpu", "= other")
    out = shunter("prove", "--old", write("old.conf", old), "--new", write("new.conf", new)).out
    assert all(f"changed: route {name} now gives a job a different BatchQueue" in out for name in "AB")


def test_a_shared_transform_names_the_routes_on_which_it_changes_a_job(shunter, write):
    routes = "REQUIREMENTS n > 8", "REQUIREMENTS n > 9", "REQUIREMENTS n > 4", "REQUIREMENTS n > 2", ""
    tag = "JOB_ROUTER_TRANSFORM_Tag @=end\nREQUIREMENTS n > 2\nSET Site 1\n@end\n"
    new = site(*routes, extra=f"{tag}JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Tag")
    old = new.replace("Site 1", "Site 2")
    out = shunter("prove", "--old", write("old.conf", old), "--new", write("new.conf", new)).out
    assert out.count("changed: ") == 1
    # A takes all of B's jobs, and the transform applies to none of E's.
    assert out.startswith("changed: route A ")
    assert "this also changes jobs on routes C and D\n" in out


def test_a_route_that_takes_the_jobs_of_several_is_not_named_again(shunter, write):
    old = site("REQUIREMENTS n > 8\nSET Site 1", "REQUIREMENTS n > 4\nSET Site 1", "SET Site 1")
    files = "--old", write("old.conf", old), "--new", write("new.conf", site("SET Site 2"))
    out = shunter("prove", *files, "--ignore", "RouteName").out
    assert out.count("changed: route A now gives a job a different Site") == 1
    assert "also" not in out


def test_a_list_of_changes_that_is_cut_short_says_so(prove):
    status, answers = prove(old=site(""), new=site("\n".join(f"SET Tag{n} 1" for n in range(51))))
    assert (status, verdicts(answers)) == (1, ["refuted"] * 50 + ["unknown"])


@pytest.mark.parametrize("name", ["Requirements", "RequestDisk", "LeaveJobInQueue"])
def test_the_stock_transforms_treat_a_pilots_expression_as_they_do_a_literal(shunter, write, name):
    """Proofs model only literals, and the manual says that they cover these expressions all the same."""
    config = write("site.conf", site(""))
    expression = "JobStatus == 1 || DiskUsage"
    with_literal, with_expression = (
        shunter("route", "-c", config, write("job.ad", job(**{name: value}))).out
        for value in ("31337", expression)
    )
    assert f"{name} = {expression}\n" in with_expression
    assert with_expression == with_literal.replace("31337", expression)


def test_a_pattern_on_one_side_only_is_refuted_by_a_name_that_it_takes(prove):
    _, answers = prove(old=site(""), new=site("DELETE /^Secret/"))
    assert answers[0]["verdict"] == "refuted"
    assert "secret" in answers[0]["job"].lower()


def test_ignored_attributes_do_not_count(prove):
    old, new = site("SET Site 1"), site("SET Site 2").replace("_A ", "_Z ").replace("= A", "= Z")
    assert prove("--ignore", "RouteName", old=old, new=new)[0] == 1
    assert prove("--ignore", "site,RouteName", old=old, new=new)[0] == 0


def test_the_old_side_may_be_in_the_old_syntax(prove):
    old = (
        'JOB_ROUTER_ENTRIES = [ Name = "A"; GridResource = "batch slurm"; Requirements = TARGET.xcount > 8; ]'
    )
    assert prove(old=old, new=site("REQUIREMENTS xcount > 8\nTargetUniverse = 9"))[0] == 0
    assert prove(old=old, new=site("REQUIREMENTS xcount > 9\nTargetUniverse = 9"))[0] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--given", "true"], "`--given` needs `--then`"),
        (["--then", "x >"], "`--then`, at character 4"),
        (["--then", "TARGET.x"], "always undefined"),
        (["--then", "log(x)"], "no function `log`"),
        (["--given", 'RouteName == "A"', "--then", "x"], "has no RouteName"),
        (["--then", 'RouteName != "Gpuu"'], "no route `Gpuu`"),
        (["--then", 'RouteName =!= "gpu"'], "no route `gpu`"),
        (["--then", '!member(RouteName, {"gpu", "Old"})'], "no route `Old`"),
        (["--then", 'SOURCE["x"]'], "always undefined"),
        (["--old", "x"], "go together"),
        (["--timeout", "nan"], "number of seconds"),
    ],
)
def test_an_unusable_question_is_refused(shunter, arguments, message):
    result = shunter("prove", "-c", EXAMPLES / "prove/gpu.conf", *arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_claims_guard_a_sites_tests(shunter, write):
    claims = EXAMPLES / "prove/claims.toml"
    cases = write("cases.toml", '[[claim]]\nthen = "RoutedJob"\n\n[[case]]\nroute = "Cpu"\n')
    assert shunter("test", "-c", EXAMPLES / "prove/repaired.conf", claims, cases).status == 0
    result = shunter("test", "-c", EXAMPLES / "prove/gpu.conf", claims, cases, "--junit", "report.xml")
    assert result.status == 1
    assert 'queue = "gpu"' in result.out
    assert result.out.endswith("2 claims: 1 proved, 1 refuted\n")
    failed = ElementTree.parse("report.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["only GPU jobs reach the GPU partition"]


def test_a_mistake_in_a_claim_is_reported_at_its_line(shunter, write):
    file = write("t.toml", '[[case]]\nroute = "Cpu"\n\n[[claim]]\nname = "x"\nthen = "a &&"\n')
    result = shunter("test", "-c", EXAMPLES / "prove/gpu.conf", file)
    assert (result.status, "t.toml:6" in result.err) == (2, True)


def test_commands_that_need_no_solver_do_not_load_it():
    arguments = "route", "-c", EXAMPLES / "site.conf", EXAMPLES / "jobs.ads"
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "shunter", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "shunter.routing.router" in run.stderr
    assert "z3" not in run.stderr


def test_a_hook_does_not_hide_which_route_a_job_takes(prove):
    text = site(
        "REQUIREMENTS xcount > 8", "", extra="JOB_ROUTER_HOOK_KEYWORD = H\nH_HOOK_TRANSLATE_JOB = /bin/cat"
    )
    for given, verdict in ("xcount > 8", "proved"), ("xcount >= 8", "refuted"):
        assert verdicts(prove("--given", given, "--then", 'RouteName == "A"', config=text)[1]) == [verdict]


def test_nothing_is_proved_from_a_default_that_is_missing(shunter, write):
    old, new = (write(f"{name}.conf", site(f'SET T $(StartIdleTime)\nSET Q "{name}"')) for name in "ab")
    for form in ["--old", old, "--new", new], ["-c", old, "--then", "false"]:
        result = shunter("prove", "--htcondor", "24.0", *form)
        assert (result.status, "startidletime" in result.err.lower()) == (2, True)
