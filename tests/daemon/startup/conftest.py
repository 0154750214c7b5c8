import os

import pytest

from shunter.daemon.startup import configuration, saved

ROUTES = """\
JOB_ROUTER_ROUTE_Cpu @=end
  UNIVERSE 5
  SET Queue "$(QUEUE)"
  EVALSET Group userMap("Groups", Owner)
  include : {folder}/extra.xform
@end
JOB_ROUTER_ROUTE_NAMES = Cpu
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """An installed configuration with a folder, a command, a map and an included transform."""
    files = {
        "condor_config": (
            f"CONDOR_IDS = {os.geteuid()}.{os.getegid()}\nLOCK = {tmp_path}\n"
            f"JOB_ROUTER_NAME = ce\nSPOOL = {tmp_path}\n"
            f"JOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\nLOCAL_CONFIG_DIR = {tmp_path}/config.d\n"
            f"include command : /bin/cat {tmp_path}/generated\n"
            f"JOB_ROUTER_CLASSAD_USER_MAP_NAMES = Groups\nCLASSAD_USER_MAPFILE_Groups = {tmp_path}/groups\n"
        ),
        "config.d/50-routes.conf": ROUTES.format(folder=tmp_path),
        "generated": "QUEUE = short\n",
        "groups": "* alice astro\n",
        "extra.xform": "SET Extra 1\n",
    }
    (tmp_path / "config.d").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setenv("CONDOR_CONFIG", str(tmp_path / "condor_config"))
    monkeypatch.setattr(saved, "ROOTS_FOLDER", str(tmp_path / "state/shunter"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    # The live tests have HTCondor's library.
    monkeypatch.setattr(configuration, "read_installed", lambda: b"A = \xff\n")
    return tmp_path
