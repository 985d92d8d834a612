#!/usr/bin/env python3
"""Shows how the generated code of every tested kernel differs from that of another commit.

Runs the tests of both with `CUBECL_DUMP` set, and keeps a commit's code under `target/kernels`, so
it is recorded once. The tests cover the devices that they find: for CUDA, NVRTC is enough. Exits
with 1 if any code differs.
"""

import argparse
import difflib
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
LOCATION = re.compile(r" *// (line |\S+:)\d+$", re.MULTILINE)

# For each kernel's name and language, each source with the IR that it came from.
Recording = dict[str, dict[str, str]]


def git(*args: str) -> str:
    return subprocess.check_output(["git", *args], cwd=ROOT, text=True).strip()


def record(checkout: Path, folder: Path, tests: list[str]) -> None:
    unfinished = folder.with_suffix(".part")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    environment = os.environ | {"CUBECL_DUMP": str(unfinished), "CARGO_TARGET_DIR": str(TARGET)}
    command = ["cargo", "test", "--no-fail-fast", *tests]
    if subprocess.call(command, cwd=checkout, env=environment, stdout=sys.stderr):
        print(f"some tests failed in {checkout}, so kernels may be missing", file=sys.stderr)
    if not any(unfinished.iterdir()):
        sys.exit(f"the tests in {checkout} launched no kernel")
    shutil.rmtree(folder, ignore_errors=True)
    unfinished.rename(folder)


def record_commit(commit: str, tests: list[str]) -> Path:
    selection = hashlib.sha256(" ".join(tests).encode()).hexdigest()[:8]
    folder = TARGET / "kernels" / f"{git('rev-parse', '--short=12', commit)}-{selection}"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as checkout:
            git("worktree", "add", "--detach", checkout, commit)
            try:
                record(Path(checkout), folder, tests)
            finally:
                git("worktree", "remove", "--force", checkout)
                # Cargo would take that commit's crates for ours, since they are newer than our files.
                clean = ["cargo", "clean", "--workspace", "--target-dir", str(TARGET)]
                subprocess.check_call(clean, cwd=ROOT)
    return folder


def read(folder: Path) -> Recording:
    """Leaves out the comments that give Rust lines, which any edit moves."""
    recording: Recording = defaultdict(dict)
    for path in [*folder.glob("*.cu"), *folder.glob("*.wgsl")]:
        source, ir = (LOCATION.sub("", it.read_text()) for it in (path, path.with_suffix(".ir")))
        recording[path.stem.rpartition("-")[0] + path.suffix][source] = ir
    return recording


def differences(name: str, old: dict[str, str], new: dict[str, str]) -> list[str]:
    """Pairs each changed source with one of the same IR, or else with the nearest in length."""
    gone, diffs = sorted(old.keys() - new.keys()), []

    def show(before: str, after: str) -> None:
        lines = (text.splitlines(keepends=True) for text in (before, after))
        diffs.append("".join(difflib.unified_diff(next(lines), next(lines), name, name)))

    for source in sorted(new.keys() - old.keys(), key=lambda it: new[it] not in old.values()):
        distances = [(old[it] != new[source], abs(len(it) - len(source))) for it in gone]
        show(gone.pop(distances.index(min(distances))) if gone else "", source)
    for source in gone:
        show(source, "")
    return diffs


def main() -> None:
    epilog = "Arguments after `--` are for `cargo test`."
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog)
    parser.add_argument("commit", help="what to compare the working tree with")
    parser.add_argument("--names", action="store_true", help="list the kernels, without diffs")
    own = [*sys.argv, "--"].index("--")
    options = parser.parse_args(sys.argv[1:own])
    tests = sys.argv[own + 1 :] or ["--workspace", "--tests"]
    old = read(record_commit(options.commit, tests))
    record(ROOT, TARGET / "kernels" / "working", tests)
    new = read(TARGET / "kernels" / "working")

    changed = 0
    for name in sorted(old.keys() | new.keys()):
        diffs = differences(name, old[name], new[name])
        changed += len(diffs)
        if diffs:
            print(f"{name}: {len(diffs)} changed" if options.names else "\n".join(diffs))
    print(f"{changed} changed, of {sum(map(len, new.values()))} sources")
    sys.exit(changed > 0)


if __name__ == "__main__":
    main()
