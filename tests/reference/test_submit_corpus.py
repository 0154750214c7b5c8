"""Every shared submit file gives the ads that `condor_submit -dry-run` gives."""

import os
import re
import subprocess

import pytest

from tests.reference import dry_run, tools

FILES = sorted(tools.SHARED.rglob("*.sub"))
# condor_submit refuses these, and so must Shunter. Their ads are compared after a repair.
BROKEN = {
    "autometa-osg.sub": ("JobDurationCategory", "\u201d", '"'),
    "02-mail-member-verbatim.sub": ("Requirements", "ChildRemoteUser) )", "ChildRemoteUser)"),
}
ITEM_FILES = {
    "sweep_parameters.txt": "a,b,c,d,e,f,g\nh i j k l m n\n",
    "communities.txt": "a\nh\n",
    "list.txt": "state.wi.dat\nstate.il.dat\n",
    "state.wi.dat": "w" * 5000,
    "state.il.dat": "i" * 2_000_000,
}


@pytest.fixture(scope="module")
def proxy(tmp_path_factory):
    """A certificate and its key, which is all that condor_submit asks of a proxy."""
    key, certificate = (tmp_path_factory.mktemp("proxy") / name for name in ("key", "certificate"))
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-days", "2"]
    subprocess.run(
        [tools.program("openssl"), *request, "-config", os.devnull, "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    return certificate.read_text() + key.read_text()


def stage(original, scratch, proxy):
    """A copy of the file among stubs of what it names, and the environment that it expects."""
    # Absolute names move into the scratch folder, where they can be stubbed.
    text = re.sub(r"(?im)^((?:executable|log)\s*=\s*)/(?!bin/)", rf"\1{scratch}/", original.read_text())
    if original.name in BROKEN:
        text = text.replace(*BROKEN[original.name][1:])
    environment = dict.fromkeys(re.findall(r"\$ENV\((\w+)\)", text), "2")
    environment["X509_USER_PROXY"] = str(scratch / "x509up")
    for name, content in {**ITEM_FILES, "x509up": proxy, original.name: text}.items():
        (scratch / name).write_text(content)
    path = scratch / original.name
    jobs = dry_run.ours(path, environment)
    for job in [] if isinstance(jobs, str) else jobs:
        named = {key: job[key].split('"')[1] for key in ("iwd", "cmd", "userlog") if key in job}
        for key, name in named.items():
            stub = scratch / name
            if name and stub.is_relative_to(scratch):
                (stub if key == "iwd" else stub.parent).mkdir(parents=True, exist_ok=True)
                if key == "cmd":
                    stub.write_text("#!/bin/sh\n" + "#" * 3000)
    for stub in scratch.rglob("*"):
        stub.chmod(0o777)
    return path, environment


def test_the_files_are_all_there():
    public = [file for file in FILES if file.is_relative_to(tools.CORPUS)]
    assert (len(FILES), len(public)) == (87, 25)


@pytest.mark.parametrize("original", FILES, ids=lambda file: str(file.relative_to(tools.SHARED)))
def test_same_ads(original, scratch, proxy):
    path, environment = stage(original, scratch, proxy)
    expected = dry_run.theirs(path, environment)
    assert isinstance(expected, list), expected
    assert expected
    assert dry_run.differences(expected, dry_run.ours(path, environment)) == []


@pytest.mark.parametrize("name", BROKEN)
def test_same_refusals(name, scratch, proxy):
    [original] = [file for file in FILES if file.name == name]
    path, environment = stage(original, scratch, proxy)
    path.write_bytes(original.read_bytes())
    attribute = BROKEN[name][0]
    assert f"{attribute} = " in dry_run.theirs(path, environment)
    assert f"`{attribute}` is not an expression" in dry_run.ours(path, environment)
