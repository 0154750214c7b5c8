import os
import random
import stat

import pytest

from shunter.classad.formats.files import read_ads
from shunter.routing.loading import load_router
from tests.lint.correct import CORRECT
from tests.lint.mistakes import MISTAKES
from tests.lint.sites import job_text, site, write

BOM = "\ufeff"
# Not UTF-8, with a form feed and trailing blanks.
ODD_COMMENT = "# caf\udce9 \f \t\n"
JOBS = [
    "",
    "xcount = 8\nmaxMemory = 6000\nRequestGPUs = 1",
    'WantWholeNode = true\nqueue = "long"',
    'WantWholeNode = "yes"\nAuthTokenIssuer = "https://example.org"',
]
SAFELY_FIXED = [
    'GridResource = "batch slurm"',
    'UNIVERSE grid\nGridResource = "batch pbs"\nEVALSET Site 1;',
    "EVALSET Cores xcount ?: 1 # at least one",
    "EVALMACRO default_xcount (2 + 2))",
    'GridResource = "batch slurm"\nSET Site "$(TargetUniverse)"',
    "UNIVERSE vanilla",
]


def routed(path):
    router = load_router([path])
    jobs = write(path.parent, "\n".join(map(job_text, JOBS)), "jobs.ads")
    outcomes = [router.route(entry.ad) for entry in read_ads(str(jobs))]
    return [(outcome.route and outcome.route.name, outcome.ad) for outcome in outcomes]


@pytest.mark.parametrize("seed", range(40))
def test_safe_fixes_never_change_routing(seed, tmp_path, shunter):
    dice = random.Random(seed)
    others = [each.text for each in MISTAKES if each.text.count("@=") == 1] + CORRECT[:30]
    body = dice.choice(others).partition("@=jrt\n")[2].partition("TargetUniverse = 9")[0].partition("@jrt")[0]
    conditions = dice.choice(["", "REQUIREMENTS xcount > 1\n"])
    text = BOM + site(conditions + dice.choice(SAFELY_FIXED) + "\n" + body, dice.choice(SAFELY_FIXED))
    path = write(tmp_path, text)
    before = routed(path)
    shunter("check", "-c", path, "--fix", "--notes")
    assert not path.read_bytes().startswith(BOM.encode())
    assert routed(path) == before


def test_only_unsafe_fixes_change_what_a_line_means(tmp_path, shunter):
    path = write(tmp_path, site('SET batch_queue "gpu"\nEVALSET Site 1;\nGridResource = "batch pbs"'))
    assert shunter("check", "-c", path, "--fix", "--notes").status == 1
    assert path.read_text() == site(
        'TargetUniverse = 9\nSET batch_queue "gpu"\nEVALSET Site 1\nGridResource = "batch pbs"'
    )


@pytest.mark.parametrize("seed", range(40))
def test_a_fix_is_idempotent_and_keeps_all_else(seed, tmp_path, shunter):
    dice = random.Random(seed)
    mistake = dice.choice([each for each in MISTAKES if each.repaired and not each.job])
    plain = write(tmp_path, mistake.text, "plain.conf")
    shunter("check", "-c", plain, "--fix", "--unsafe-fixes")
    line_end, mode = dice.choice(["\n", "\r\n"]), dice.choice([0o600, 0o644, 0o444, 0o755])

    def saved(text):
        return (ODD_COMMENT + text + "# no line end").replace("\n", line_end)

    (tmp_path / "real").mkdir()
    target = write(tmp_path, dice.choice(["", BOM]) + saved(mistake.text), "real/site.conf")
    target.chmod(mode)
    (link := tmp_path / "link.conf").symlink_to(target)
    assert shunter("check", "-c", link, "--fix", "--unsafe-fixes").status == 0
    assert target.read_bytes() == saved(plain.read_text(encoding="utf-8")).encode(errors="surrogateescape")
    status = target.stat()
    assert (link.is_symlink(), stat.S_IMODE(status.st_mode), os.listdir(target.parent)) == (
        True,
        mode,
        ["site.conf"],
    )
    assert shunter("check", "-c", link, "--fix", "--unsafe-fixes") == (0, "", "")
    assert target.stat().st_ino == status.st_ino


def test_diff_shows_every_round_and_writes_nothing(tmp_path, shunter):
    text = site('set_default_queue = "long"').replace("@=", "@")
    part = write(tmp_path, text, "part.conf")
    path = write(tmp_path, f"include : {part}\n")
    result = shunter("check", "-c", path, "--diff", "--unsafe-fixes")
    assert (result.status, part.read_text()) == (1, text)
    assert [line for line in result.out.splitlines() if line[0] in "+-"] == [
        f"--- {part}",
        f"+++ {part}",
        "-JOB_ROUTER_ROUTE_Main @jrt",
        '-set_default_queue = "long"',
        "+JOB_ROUTER_ROUTE_Main @=jrt",
        "+default_queue = long",
    ]
    assert shunter("check", "-c", path, "--diff").out == ""


def test_a_failed_write_leaves_the_file_whole(tmp_path, shunter, monkeypatch):
    def fail(handle):
        raise OSError(28, "No space left on device")

    path = write(tmp_path, text := BOM + site(""))
    monkeypatch.setattr(os, "fsync", fail)
    result = shunter("check", "-c", path, "--fix")
    assert (result.status, path.read_bytes(), os.listdir(tmp_path)) == (2, text.encode(), ["site.conf"])
    assert "No space left" in result.err


def test_a_new_line_keeps_the_indent_and_parts_no_comment_from_its_statement(tmp_path, shunter):
    body = (
        '\t# shunter: ignore[submit-keyword]\n\tSET batch_queue "a"\n\tGridResource = "batch slurm"\n@jrt\n'
    )
    path = write(tmp_path, f"JOB_ROUTER_ROUTE_NAMES = A\nJOB_ROUTER_ROUTE_A @=jrt\n{body}")
    assert shunter("check", "-c", path, "--fix", "--notes").status == 0
    assert path.read_text().endswith(f"@=jrt\n\tTargetUniverse = 9\n{body}")
