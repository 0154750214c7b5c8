"""Which of HTCondor's Python bindings are found and imported."""

import os
import subprocess
import sys

import pytest

CODE = """
import sys
from shunter.bindings import ShunterError, import_bindings
# Leave out a wheel that this environment may have.
sys.path[:] = [sys.argv[1], *(folder for folder in sys.path if "site-packages" not in folder)]
try:
    print(import_bindings().origin, sys.modules["classad2"].origin)
except ShunterError as error:
    print(error.message, error.help)
import importlib.util
assert not importlib.util.find_spec("neighbour")
"""


def install(folder, origin, more=""):
    for package in "classad2", "htcondor2":
        (folder / package).mkdir(parents=True)
        (folder / package / "__init__.py").write_text("from .part import origin\n")
        (folder / package / "part.py").write_text(f"origin = {origin!r}\n{more * (package == 'htcondor2')}")


@pytest.fixture
def imported(tmp_path):
    """What is imported on a host with HTCondor in `usr`, and `wheel` on Python's path."""
    (tmp_path / "usr/bin").mkdir(parents=True)
    (tmp_path / "usr/bin/condor_version").touch(0o755)
    (tmp_path / "usr/lib").mkdir()
    (tmp_path / "usr/lib/libcondor_utils_25_0_13.so").touch()

    def run(**variables):
        environment = {"PATH": str(tmp_path / "usr/bin"), "PYTHONPATH": os.getenv("PYTHONPATH", "")}
        command = [sys.executable, "-c", CODE, tmp_path / "wheel"]
        return subprocess.check_output(command, env=environment | variables, text=True).strip()

    return run


@pytest.mark.parametrize(
    "place", ["lib64/python3.9/site-packages", "lib/python3/dist-packages", "lib/python3"]
)
def test_the_installed_bindings_come_first_and_bring_nothing_else(tmp_path, imported, place):
    install(tmp_path / "wheel", "wheel")
    install(tmp_path / "usr" / place, "installed")
    (tmp_path / "usr" / place / "neighbour.py").touch()
    assert imported() == "installed installed"
    assert imported(SHUNTER_BINDINGS=str(tmp_path / "wheel")) == "wheel wheel"


def test_bindings_that_do_not_load_give_way_whole_or_are_named(tmp_path, imported):
    install(tmp_path / "usr/lib/python3", "installed", "raise ImportError('no libssl')")
    assert "usr/lib/python3: no libssl" in imported()
    install(tmp_path / "wheel", "wheel")
    assert imported() == "wheel wheel"


def test_without_bindings_the_error_has_the_command_that_installs_them(imported):
    assert f"`{sys.executable} -m pip install htcondor==25.0.13`" in imported()
    assert "`SHUNTER_BINDINGS` is /nowhere" in imported(SHUNTER_BINDINGS="/nowhere")
