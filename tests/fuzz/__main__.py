"""Fuzz one of Shunter's parsers with atheris: `python -m tests.fuzz TARGET SECONDS`."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.fuzz.seeds import ROOT, SEEDS, dictionary

# No input of this size has a right to this much time or memory, even instrumented.
_BOUNDS = ["-max_len=4096", "-timeout=60", "-rss_limit_mb=1024"]


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("target", choices=SEEDS)
    parser.add_argument("seconds", type=int)
    parser.add_argument("--folder", type=Path, default=ROOT / "build/fuzz", help="for the corpus and faults")
    arguments = parser.parse_args()

    folder = arguments.folder.resolve() / arguments.target
    corpus, faults, words = folder / "corpus", folder / "faults", folder / "dictionary"
    corpus.mkdir(parents=True, exist_ok=True)
    faults.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS[arguments.target]()):
        (corpus / f"seed-{number}").write_text(seed, encoding="utf-8")
    words.write_text(dictionary(arguments.target))
    # What failed last time is tried first.
    for fault in faults.iterdir():
        fault.rename(corpus / fault.name)

    engine = [sys.executable, "-m", "tests.fuzz.engine", arguments.target, faults, corpus, f"-dict={words}"]
    options = [f"-max_total_time={arguments.seconds}", f"-artifact_prefix={faults}/", "-print_final_stats=1"]
    with tempfile.TemporaryDirectory() as empty:
        status = subprocess.call(
            ["unshare", "--map-root-user", "--net", *engine, *options, *_BOUNDS],
            cwd=empty,
            env={"PATH": os.defpath, "PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])},
            stdin=subprocess.DEVNULL,
        )
    found = sorted(faults.iterdir())
    print(f"{arguments.target}: {len(found)} faults", *found, sep="\n")
    return 1 if found or status else 0


sys.exit(main())
