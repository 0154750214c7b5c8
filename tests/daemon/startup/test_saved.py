"""The file in which the last accepted configuration is kept."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shunter.daemon.startup.configuration import installed_configuration, restored_router
from shunter.daemon.startup.saved import (
    SavedConfiguration,
    decode,
    encode,
    read_saved,
    saved_path,
    write_saved,
)
from shunter.diagnostics import ShunterError
from tests.daemon.world import ad

VERSION_1 = Path(__file__).with_name("version-1.json")
EMPTY = SavedConfiguration(1, {}, b"")


def test_version_1_still_opens(monkeypatch):
    monkeypatch.setenv("CONDOR_CONFIG", "/no/such/file")
    saved = decode(VERSION_1.read_bytes())
    copy = restored_router(saved.answers).route(ad(ProcId=0, Owner="alice", JobStatus=1, JobUniverse=5)).ad
    assert [copy.literal(name) for name in ("Queue", "Group", "Extra")] == ["short", "astro", 1]
    assert saved.htcondor == b"A = \xff\n"


@given(st.binary(), st.binary())
def test_any_bytes_survive(file, htcondor):
    saved = SavedConfiguration(
        5, {"read": {"/a": {"value": file.decode(errors="surrogateescape")}}}, htcondor
    )
    assert decode(encode(saved)) == saved


def test_only_its_owner_can_read_it(installed):
    write_saved(path := saved_path(), recording := installed_configuration().recording)
    assert (os.stat(path).st_mode & 0o777, os.stat(os.path.dirname(path)).st_mode & 0o777) == (0o600, 0o700)
    assert encode(read_saved(path)) == encode(recording)


def test_each_installation_has_its_own(monkeypatch):
    paths = set()
    for root in "/a/b", "/a+b", "/a%2Fb", "/a-b":
        monkeypatch.setenv("CONDOR_CONFIG", root)
        paths.add(saved_path())
    assert len(paths) == 4


def test_one_that_others_can_write_is_not_used(tmp_path):
    write_saved(path := str(tmp_path / "saved"), EMPTY)
    os.chmod(path, 0o660)
    with pytest.raises(ShunterError, match="another user could have written it"):
        read_saved(path)


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    write_saved(path := str(tmp_path / "saved"), EMPTY)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_saved(path, EMPTY._replace(loaded=2))
    assert (read_saved(path), os.listdir(tmp_path)) == (EMPTY, ["saved"])


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"format": "other"}, "not a saved configuration"),
        ({"version": 2}, "a later release"),
        ({"loaded": 1e30}, "damaged"),
        ({"htcondor": "\ud800"}, "damaged"),
        ({"answers": {"read": {"/a": {"value": 3}}}}, "damaged"),
        ({"answers": {"getenv": {"CONDOR_CONFIG": {"value": "/a\0"}}}}, "damaged"),
        ({"answers": {"run": {"a": {"value": ["text"]}}}}, "damaged"),
        ({"answers": {"exists": {"/a": {"errno": 2, "strerror": "gone"}}}}, "damaged"),
    ],
)
def test_other_contents_are_refused(change, problem):
    with pytest.raises(ValueError, match=problem):
        decode(json.dumps(json.loads(encode(EMPTY)) | change).encode())
