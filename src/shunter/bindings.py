"""Find and import HTCondor's Python bindings, the packages `htcondor2` and `classad2`.

A client library can authenticate only to daemons of about its own release, so the bindings of the installed
HTCondor come first, and a wheel in Shunter's own environment second. The installed ones were built for the
system's Python, but use only its stable ABI, so that another Python 3 can load them.
"""

import importlib.util
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from shunter.diagnostics import ShunterError
from shunter.release import installed_library, installed_release

# The environment variable that names the one folder to take the packages from.
VARIABLE = "SHUNTER_BINDINGS"
_PACKAGES = ("classad2", "htcondor2")
# Where RPMs, Debian's package and the tarball put them, below the prefix of the installation.
_INSTALLED = ("lib*/python3*/*-packages", "lib/python3")


def folders() -> list[Path]:
    """List the folders that hold HTCondor's Python bindings, in the order in which to try them."""
    candidates = [Path(entry) for entry in sys.path if entry]
    if chosen := os.environ.get(VARIABLE):
        candidates = [Path(chosen).absolute()]
    elif installed := installed_library():
        prefix = Path(installed[0]).parent.parent
        candidates[:0] = [folder for pattern in _INSTALLED for folder in sorted(prefix.glob(pattern))]
    return [folder for folder in dict.fromkeys(candidates) if (folder / "htcondor2/__init__.py").is_file()]


def import_bindings() -> ModuleType:
    """Import `classad2` and `htcondor2` from the first folder where both load, and return `htcondor2`.

    Raises ShunterError if there is no such folder.
    """
    if "htcondor2" in sys.modules:
        return sys.modules["htcondor2"]
    problems = []
    for folder in folders():
        try:
            return _import_from(folder)
        except ImportError as error:
            problems.append(f"{folder}: {error}")
            for name in [name for name in sys.modules if name.partition(".")[0] in _PACKAGES]:
                del sys.modules[name]
    raise unusable(problems)


def _import_from(folder: Path) -> ModuleType:
    """The folder is kept off `sys.path`, where its other packages could hide Shunter's own."""
    for name in _PACKAGES:
        spec = PathFinder.find_spec(name, [str(folder)])
        if not (spec and spec.loader):
            raise ImportError(f"there is no package `{name}`")
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module


def unusable(problems: list[str]) -> ShunterError:
    """The error for a host without working bindings. `problems` has one entry for each folder tried."""
    message = "HTCondor's Python bindings " + ("cannot be used: " if problems else "are not installed")
    if chosen := os.environ.get(VARIABLE):
        help = f"`{VARIABLE}` is {chosen}; it must name a folder with `htcondor2` and `classad2` in it"
    else:
        help = f"install this HTCondor's bindings, or run `{pip_command()}`"
    return ShunterError(message + "; ".join(problems), help=help)


def pip_command(version: str = "") -> str:
    """Return the pip command that installs the bindings of HTCondor `version`, or of the installed one."""
    wanted = version or installed_release()
    return f"{sys.executable} -m pip install htcondor" + (f"=={wanted}" if wanted else "")
