"""Jobs with `should_transfer_files = YES`. The live tests run the same ones on Slurm and on HTCondor."""

# Not executable, and it tidies up after itself, as such scripts do.
SCRIPT = """\
#!/bin/sh
test "$_CONDOR_SCRATCH_DIR" = "$PWD" && find . -name '*.txt' | sort
echo changed >>changed.txt
rm -f a.txt
mkdir -p made/deep
for name in result other made/deep/one made/two; do echo "$name" >"$name"; done
exit "$1"
"""
INPUTS = ("data/a.txt", "data/changed.txt", "data/it's $x.txt", "tree/b.txt", "loose/c.txt")
# A folder's name, the job's own lines, what the job sees, and what comes back.
CASES = [
    (
        "plain",
        "transfer_input_files = ../data/a.txt, ../data/changed.txt, ../data/it's $x.txt, ../tree, ../loose/",
        "./a.txt\n./c.txt\n./changed.txt\n./it's $x.txt\n./tree/b.txt\n",
        {"changed.txt": "input\nchanged\n", "result": "result\n", "other": "other\n"},
    ),
    (
        "listed",
        'transfer_output_files = result, made/two, made/deep\ntransfer_output_remaps = "result = sub/n w"',
        "",
        {"sub/n w": "result\n", "two": "made/two\n", "deep/one": "made/deep/one\n"},
    ),
    (
        "renamed",
        'error = err\ntransfer_output_files = made\ntransfer_output_remaps = "err = sub/e; made = sub/m"',
        "",
        {"sub/e": "", "sub/m/two": "made/two\n", "sub/m/deep/one": "made/deep/one\n"},
    ),
    ("contents", "transfer_output_files = made/", "", {"two": "made/two\n", "deep/one": "made/deep/one\n"}),
    (
        "kept",
        "preserve_relative_paths = true\ntransfer_input_files = sub/d.txt\ntransfer_output_files = made/two",
        "./sub/d.txt\n",
        {"made/two": "made/two\n"},
    ),
    ("none", 'transfer_output_files = ""', "", {}),
    ("failed", "when_to_transfer_output = ON_SUCCESS\nsuccess_exit_code = 4\nmax_retries = 0", "", {}),
]


def prepare_transfers(site):
    """Gives the submit files."""
    for name in (*INPUTS, *(f"{case[0]}/sub/d.txt" for case in CASES)):
        (site.folder / name).parent.mkdir(parents=True, exist_ok=True)
        site.write(name, "input\n")
    site.write("job.sh", SCRIPT).chmod(0o644)
    common = "executable = job.sh\narguments = 3\noutput = out\nshould_transfer_files = YES\n"
    return [f"{common}initialdir = {name}\n{lines}\nqueue\n" for name, lines, *_ in CASES]


def check_transfers(site):
    for name, _, seen, results in CASES:
        home = site.folder / name
        files = {str(path.relative_to(home)): path.read_text() for path in home.rglob("*") if path.is_file()}
        assert (files.pop("out", ""), files) == (seen, {"sub/d.txt": "input\n", **results}), (name, files)
    assert {site.read(name) for name in INPUTS} == {"input\n"}
