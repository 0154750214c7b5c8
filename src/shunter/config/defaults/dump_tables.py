"""Print the defaults and templates that are compiled into a `libcondor_utils`, as JSON.

`tables` runs this file as a program of its own, so that the library never enters Shunter's process.
The functions that it calls only look into constant tables.
"""

import json
import sys
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_int, c_void_p
from itertools import count
from typing import Any

_SUBSYSTEMS = (
    "JOB_ROUTER",
    "SCHEDD",
    "SUBMIT",
    "TOOL",
    "MASTER",
    "COLLECTOR",
    "NEGOTIATOR",
    "SHADOW",
    "STARTD",
)


class _Entry(Structure):
    """A name, and a pointer to a record that starts with its text."""

    _fields_ = (("name", c_char_p), ("text", POINTER(c_char_p)))


def _pair(entry: _Entry) -> tuple[str, str]:
    return entry.name.decode(), ((entry.text and entry.text[0]) or b"").decode()


def read_tables(path: str) -> dict[str, dict[str, str]]:
    """Load the `libcondor_utils` at `path`, and return its tables of defaults and templates.

    "defaults" is keyed by `NAME` or `SUBSYSTEM.NAME`, and "templates" by `CATEGORY:Name`.
    """
    library: Any = CDLL(path)
    table = POINTER(_Entry)()
    size = library._Z15param_info_initPPKv(byref(table))
    defaults = dict(map(_pair, table[:size]))
    own_defaults = library._Z22param_get_subsys_tablePKvPKcPPKN13condor_params14key_value_pairE
    for subsystem in _SUBSYSTEMS:
        size = own_defaults(c_void_p(), subsystem.encode(), byref(table))
        defaults |= {f"{subsystem}.{name}": text for name, text in map(_pair, table[:size] if size else ())}
    template_at = library._Z23param_meta_source_by_idiPPKN13condor_params14key_table_pairE
    template_at.restype = POINTER(_Entry)
    templates = {}
    for number in count():
        category = POINTER(c_char_p)()
        if not (entry := template_at(c_int(number), byref(category))):
            break
        name, text = _pair(entry.contents)
        templates[f"{category[0].decode()}:{name}"] = text
    return {"defaults": defaults, "templates": templates}


if __name__ == "__main__":
    json.dump(read_tables(sys.argv[1]), sys.stdout)
