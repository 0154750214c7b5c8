"""The scratch folder of a job with `should_transfer_files = YES`.

Such a job expects its inputs under their base names, and may change or delete them. The folder lies within
the job's `initialdir`, which the daemon and the nodes both see. It is filled where the job runs, just before
the start. The daemon brings back the outputs, and deletes the folder once the job's end has been committed.
"""

import os
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from shunter.classad.ad import Ad
from shunter.classad.eval.context import Context
from shunter.classad.eval.evaluation import string_attribute
from shunter.classad.strings import split_items
from shunter.daemon.runners.runner import CANNOT_DELIVER, Exited, Failed
from shunter.diagnostics import ShunterError
from shunter.routing.remaps import remap

# An empty file of the same name keeps each input's modification time, so that changed inputs can be found.
_STAMP_INPUTS = (
    'for file in "$1"/* "$1"/.*; do test ! -f "$file" || touch -r "$file" "$2/${file##*/}" || exit; done'
)


class Sandbox(NamedTuple):
    """One run's scratch folder, `root`, and the files that go in and out of it.

    `home` is the job's `initialdir`. `inputs` and `outputs` are the files to copy in and back; with `outputs`
    None, every new or changed top-level file comes back. `remaps` is the job's `transfer_output_remaps`, and
    `keeps_paths` its `preserve_relative_paths`. If `required_exit_code` is set, outputs come back only after
    an exit with that code.
    """

    root: str
    home: str
    inputs: list[str]
    outputs: list[str] | None
    remaps: str
    keeps_paths: bool
    required_exit_code: int | None

    @property
    def folder(self) -> str:
        """The folder in which the job runs."""
        return f"{self.root}/work"

    def staging(self, program: str | None) -> list[list[str]]:
        """Return the commands that create the scratch folder and copy in the inputs and any `program`."""
        stamps = f"{self.root}/given"
        commands = [["mkdir", "-p", "-m", "700", self.root], ["mkdir", "-p", self.folder, stamps]]
        for entry in self.inputs:
            source = os.path.join(self.home, entry) + "." * entry.endswith("/")
            if parent := os.path.dirname(entry) if self._keeps_path(entry) else "":
                commands.append(["mkdir", "-p", f"{self.folder}/{parent}"])
            commands.append(["cp", "-RLpf", source, f"{self.folder}/{parent}"])
        if program:
            commands += [["cp", "-Lpf", program, self.folder], ["chmod", "u+x", self.copy_of(program)]]
        return [
            *commands,
            ["chmod", "-R", "u+w", self.root],
            ["sh", "-c", _STAMP_INPUTS, "sh", self.folder, stamps],
        ]

    def copy_of(self, program: str) -> str:
        """Return the path that the file `program` has once it is copied to where the job runs."""
        return f"{self.folder}/{os.path.basename(program)}"

    def _keeps_path(self, entry: str) -> bool:
        return self.keeps_paths and not os.path.isabs(entry) and ".." not in entry.split("/")

    def deliver(self, ending: Exited) -> Exited | Failed:
        """Copy the job's output files out of the scratch folder. It is safe to repeat after a crash.

        Returns `ending`, or a `Failed` report if a file could not be copied.
        """
        if self.required_exit_code not in (None, ending.code):
            return ending
        problems = []
        try:
            for source, name in list(self._results()):
                try:
                    self._bring_back(source, name)
                except OSError as error:
                    problems.append(f"`{name}` ({error.strerror})")
                except ShunterError as error:
                    problems.append(f"`{name}` ({error.message})")
        except OSError as error:
            problems.append(f"its outputs ({error.strerror})")
        if not problems:
            return ending
        how = f"exit code {ending.code}" if ending.code >= 0 else f"signal {-ending.code}"
        problem = f"the job ended with {how}, but {problems[0]} could not be brought back from {self.folder}"
        return Failed(problem, CANNOT_DELIVER)

    def _results(self) -> Iterator[tuple[str, str]]:
        """Each output's path, and the name under which it comes back."""
        if self.outputs is None:
            with os.scandir(f"{self.root}/given") as stamps:
                given = {stamp.name: stamp.stat().st_mtime_ns for stamp in stamps}
            with os.scandir(self.folder) as files:
                for file in files:
                    if file.is_file() and file.stat().st_mtime_ns != given.get(file.name):
                        yield file.path, file.name
            return
        for entry in self.outputs:
            yield (
                os.path.join(self.folder, entry),
                entry if self._keeps_path(entry) else os.path.basename(entry),
            )

    def _bring_back(self, source: str, name: str) -> None:
        target = os.path.join(self.home, remap(self.remaps, name))
        if os.path.isdir(source):
            os.makedirs(target, exist_ok=True)
            for member in os.listdir(source):
                self._bring_back(f"{source}/{member}", os.path.join(name, member))
            return
        if target.endswith("/") or os.path.isdir(target):
            target = os.path.join(target, os.path.basename(source))
        os.makedirs(os.path.dirname(target), exist_ok=True)
        try:
            os.link(os.path.realpath(source), target)
        except OSError:
            if not (os.path.exists(target) and os.path.samefile(source, target)):
                shutil.copyfile(source, target)

    def remove(self) -> None:
        """Delete the scratch folder."""
        shutil.rmtree(self.root, ignore_errors=True)


def wants_transfer(ad: Ad, context: Context) -> bool:
    """Whether the job asks for file transfer. Otherwise HTCondor too uses the shared file system."""
    return (string_attribute(ad, "ShouldTransferFiles", context) or "").upper() == "YES"


def inputs_of(ad: Ad, context: Context) -> list[str]:
    """The job's `transfer_input_files`."""
    return split_items(string_attribute(ad, "TransferInput", context) or "", ",")


def remaps_of(ad: Ad, context: Context) -> str:
    """Return the job's `transfer_output_remaps` as one string, which is empty if it has none."""
    return string_attribute(ad, "TransferOutputRemaps", context) or ""


def sandbox_of(ad: Ad, context: Context, run_name: str) -> Sandbox | None:
    """Describe the scratch folder for a run of this job, without creating it.

    Returns None unless ShouldTransferFiles is YES: the job then runs in its `initialdir`.
    """
    if not wants_transfer(ad, context):
        return None
    home = string_attribute(ad, "Iwd", context) or "/"
    outputs = string_attribute(ad, "TransferOutput", context)
    on_success = (string_attribute(ad, "WhenToTransferOutput", context) or "").upper() == "ON_SUCCESS"
    return Sandbox(
        os.path.join(home, f".{run_name}"),
        home,
        inputs_of(ad, context),
        None if outputs is None else split_items(outputs, ","),
        remaps_of(ad, context),
        ad.literal("PreserveRelativePaths") is True,
        (ad.integer("JobSuccessExitCode") or 0) if on_success else None,
    )
