#!/usr/bin/env python3
"""Checks that NVIDIA's compute-sanitizer agrees with cpu-check, and names the same Rust lines.

Runs kernels of tests/checker on the first CUDA card. Each broken one must get a report that points
at a line which the test marks with `//~`, and its mended twin must get none.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIMEOUT_SECONDS = 30

# The tests whose kind of fault each tool covers.
TESTS = {
    "racecheck": [
        "shared_races::read_after_write",
        "shared_races::write_after_read_in_the_next_round",
        "shared_races::two_writers",
        "shared_races::within_one_plane",
        "shared_races::a_counter_that_is_not_atomic",
        "shared_races::a_scan_that_overwrites_what_a_neighbour_reads",
        "shared_races::a_plane_operation_is_no_barrier",
    ],
    "initcheck": [
        "unwritten::an_accumulator_from_empty",
        "unwritten::a_gap_that_an_earlier_kernel_left",
        "unwritten::an_atomic_counter_from_empty",
    ],
    "memcheck": [
        "bounds::a_write_past_a_buffer",
        "bounds::a_read_before_a_buffer",
        "bounds::shared_memory_smaller_than_the_cube",
    ],
    # It does not report a barrier or plane operation that units skip by exiting, nor one barrier in
    # each branch of an `if`.
    "synccheck": [
        "divergence::a_barrier_in_a_loop_of_unequal_length",
        "divergence::one_barrier_in_different_rounds",
    ],
}


def build() -> str:
    """Builds the tests and gives their executable."""
    command = "cargo test --test checker --no-default-features --features cpu,cuda --no-run"
    messages = subprocess.check_output([*command.split(), "--message-format=json"], cwd=ROOT)
    executables = (json.loads(line).get("executable") for line in messages.splitlines())
    return str([path for path in executables if path][-1])


def sanitize(sanitizer: str, binary: str, tool: str, test: str, twin: str) -> str:
    """What the tool and the test print for one twin."""
    # A broken kernel may hang, and `timeout` also ends the tool's child.
    limit = ["timeout", "--signal=KILL", str(TIMEOUT_SECONDS)]
    options = ["--tool", tool, "--force-blocking-launches", "--show-backtrace", "device"]
    if tool == "racecheck":
        options += ["--racecheck-report", "all"]
    return subprocess.run(
        [*limit, sanitizer, *options, binary, "--exact", test],
        env=os.environ | {"CUBECL_DEVICE": "cuda", "CUBECL_SANITIZE": twin},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    ).stdout


def finding_count(log: str) -> int | None:
    """The errors or hazards in the tool's summary, or None if it did not get that far."""
    summary = re.search(r"(?:ERROR|RACECHECK) SUMMARY: (\d+)", log)
    return int(summary[1]) if summary else None


def marked_lines(test: str, log: str) -> list[str]:
    """The lines of the test's file that the log names and the file marks."""
    name = test.split("::")[0] + ".rs"
    source = (ROOT / "tests" / "checker" / name).read_text().splitlines()
    named = {int(line) for line in re.findall(re.escape(name) + r":(\d+)", log)}
    # rustfmt moves a comment after a brace to the next line.
    marked = {
        n - text.strip().startswith("//~") for n, text in enumerate(source, 1) if "//~" in text
    }
    return [f"{name}:{line}" for line in sorted(named & marked)]


def disagreement(test: str, broken: str, mended: str) -> str | None:
    if "1 passed" not in mended:
        return "the mended kernel did not run"
    if finding_count(mended) != 0:
        return "it reports the mended kernel"
    if not finding_count(broken):
        return "it does not report the broken kernel"
    if not marked_lines(test, broken):
        return "it names no marked line"
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", help="an executable of tests/checker, in place of building one")
    parser.add_argument("--verbose", action="store_true", help="print all that the tools say")
    options = parser.parse_args()
    sanitizer = shutil.which("compute-sanitizer", path=os.environ["PATH"] + ":/usr/local/cuda/bin")
    if sanitizer is None:
        sys.exit("compute-sanitizer is not on the PATH; it comes with the CUDA toolkit")
    binary = os.path.abspath(options.binary) if options.binary else build()

    failures = 0
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        runs = {
            (tool, test): [
                pool.submit(sanitize, sanitizer, binary, tool, test, twin)
                for twin in ("broken", "mended")
            ]
            for tool, tests in TESTS.items()
            for test in tests
        }
        for (tool, test), twins in runs.items():
            broken, mended = (twin.result() for twin in twins)
            problem = disagreement(test, broken, mended)
            verdict = problem or "agrees, at " + ", ".join(marked_lines(test, broken))
            print(f"{tool:10} {test:62} {verdict}", flush=True)
            if problem or options.verbose:
                print(broken, mended, sep="\n", file=sys.stderr, flush=True)
            failures += problem is not None
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
