"""The process that libFuzzer drives. It keeps one input for each place that fails, and goes on."""

import pkgutil
import sys
import traceback
from importlib import import_module
from pathlib import Path

import atheris

_INSTRUMENTED = ("classad", "config", "transform", "routing", "submit")

with atheris.instrument_imports(include=["shunter"]):
    for name in _INSTRUMENTED:
        package = import_module(f"shunter.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    from tests.fuzz.targets import run


def main(target, faults, *options):
    places = set()

    def try_one(data):
        try:
            run(target, data)
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"
            if place not in places:
                places.add(place)
                traceback.print_exception(error)
                Path(faults, place).write_bytes(data)

    atheris.Setup([sys.argv[0], *options], try_one)
    atheris.Fuzz()


main(*sys.argv[1:])
