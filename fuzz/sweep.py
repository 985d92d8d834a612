#!/usr/bin/env python3
"""Runs a large range of the fuzzer's seeds, in batches on all cores.

    fuzz/sweep.py 0..20000 cpu wgpu@0..2000

Prints a line for each failure, and then the totals. The programs that failed are kept in
target/fuzz. To run one again: CUBECL_FUZZ_SEEDS=731 cargo run -p cubecl-fuzz
"""

import argparse
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The generator's SEEDS_PER_POOL, so that each pool is compiled once.
BATCH = 250
RUN_TIMEOUT_S = 300
VERDICTS = ["agrees", "differs", "refused", "crashes"]
# The host must compute as a release build does. Optimizing would only take longer.
RUSTC_FLAGS = [
    "--edition=2024",
    "--error-format=json",
    "-Coverflow-checks=off",
    "-Cdebug-assertions=off",
    "-Ccodegen-units=1",
    "-Cembed-bitcode=no",
    "-Cstrip=symbols",
]


@dataclass
class Tools:
    """What cargo built."""

    generator: Path
    library: Path

    @property
    def kept(self) -> Path:
        """The folder for programs that failed."""
        return self.library.parents[2] / "fuzz"


@dataclass
class Outcome:
    """What one program did on one device."""

    seed: int
    device: str
    verdict: str
    details: str = ""


@dataclass
class Batch:
    """Seeds that are compiled together, in a folder of their own."""

    tools: Tools
    folder: Path
    devices: dict[str, range]
    outcomes: list[Outcome] = field(default_factory=list)

    def generate(self, seeds: list[int]) -> dict[str, str]:
        """Writes the programs, and gives the environment that compiles them."""
        listed = ",".join(map(str, seeds))
        env = os.environ | {"OUT_DIR": str(self.folder), "CUBECL_FUZZ_SEEDS": listed}
        subprocess.run([self.tools.generator], env=env, check=True, stdout=subprocess.DEVNULL)
        return env

    def compile(self, seeds: list[int]) -> list[str]:
        """Gives rustc's errors, each a line of JSON unless rustc crashed."""
        library = self.tools.library
        command = ["rustc", *RUSTC_FLAGS, "fuzz/src/main.rs", "-o", str(self.folder / "fuzz")]
        command += [f"-Ldependency={library.parent}", f"--extern=cubecl={library}"]
        env = self.generate(seeds)
        done = subprocess.run(
            command, cwd=ROOT, env=env, capture_output=True, text=True, check=False
        )
        if done.returncode == 0:
            return []
        errors = [line for line in done.stderr.splitlines() if '"level":"error' in line]
        return errors or [json.dumps({"message": f"rustc failed: {done.stderr[-300:]}"})]

    def check(self, seeds: list[int]) -> None:
        """Compiles and runs the seeds, leaving out those that do not compile."""
        while seeds and (errors := self.compile(seeds)):
            faults = blame(errors, seeds)
            if not faults and len(seeds) > 1:
                self.check(seeds[: len(seeds) // 2])
                self.check(seeds[len(seeds) // 2 :])
                return
            faults = faults or {seeds[0]: json.loads(errors[0])["message"]}
            self.outcomes += [Outcome(seed, "rustc", "refused", faults[seed]) for seed in faults]
            seeds = [seed for seed in seeds if seed not in faults]
        for device, wanted in self.devices.items():
            self.run(device, [seed for seed in seeds if seed in wanted])

    def run(self, device: str, seeds: list[int]) -> None:
        """Runs compiled seeds, halving them to find one that ends or hangs the process."""
        if not seeds:
            return
        command = [str(self.folder / "fuzz"), f"{device}@{seeds[0]}..{seeds[-1] + 1}"]
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=RUN_TIMEOUT_S, check=False
            )
            output, complaint = done.stdout, f"status {done.returncode} {done.stderr[-300:]!r}"
        except subprocess.TimeoutExpired:
            output, complaint = "", "timed out"
        if re.search(r"\d+ agree, \d+ do not$", output, re.MULTILINE):
            lines = re.findall(r"^seed (\d+) (\w+) on .*?\]: (.*)$", output, re.MULTILINE)
            failed = {int(seed): (verdict, details) for seed, verdict, details in lines}
            self.outcomes += [Outcome(s, device, *failed.get(s, ("agrees", ""))) for s in seeds]
        elif len(seeds) == 1:
            self.outcomes.append(Outcome(seeds[0], device, "crashes", output + complaint))
        else:
            self.run(device, seeds[: len(seeds) // 2])
            self.run(device, seeds[len(seeds) // 2 :])

    def features(self, seed: int) -> list[str]:
        """The features that the first line of a program names."""
        first_line = (self.folder / f"seed_{seed}.rs").read_text().partition("\n")[0]
        return first_line.removeprefix("// Features:").split()

    def keep(self, seed: int) -> None:
        """Copies a program and its pool to where they outlast the batch."""
        for name in [f"seed_{seed}.rs", f"pool_{seed // BATCH}.rs"]:
            shutil.copy(self.folder / name, self.tools.kept)


def blame(errors: list[str], seeds: list[int]) -> dict[int, str]:
    """The seeds whose files the errors point into. An error in the pool is all of theirs."""
    faults: dict[int, str] = {}
    for error in errors:
        diagnostic = json.loads(error)
        message = diagnostic["message"].partition("\n")[0]
        files = re.findall(r"\b(seed|pool)_(\d+)\.rs", json.dumps(diagnostic.get("spans")))
        named = [int(number) for kind, number in files if kind == "seed"]
        if files and not named:
            named, message = seeds, f"in pool_{files[0][1]}.rs: {message}"
        for seed in named:
            faults.setdefault(seed, message)
    return faults


def build(devices: list[str]) -> Tools:
    """Builds the generator and the library, and checks that the devices open."""
    command = ["cargo", "build", "-p", "cubecl-fuzz", "--message-format=json-render-diagnostics"]
    # No programs, so that none can fail this build.
    env = os.environ | {"CUBECL_FUZZ_SEEDS": "0..0"}
    done = subprocess.run(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit("the fuzzer does not build")
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    files = {
        message["target"]["name"]: Path(message["filenames"][0])
        for message in messages
        if message["reason"] == "compiler-artifact"
        and (message["target"]["name"] == "cubecl" or "cubecl-fuzz" in message["package_id"])
    }
    probe = subprocess.run(
        [files["cubecl-fuzz"], *devices], capture_output=True, text=True, check=False
    )
    if probe.returncode != 0 or "not run" in probe.stdout:
        sys.exit(probe.stdout + probe.stderr)
    return Tools(files["build-script-main"], files["cubecl"])


def run_batch(
    tools: Tools, devices: dict[str, range], seeds: list[int]
) -> tuple[list[Outcome], dict[int, list[str]]]:
    """Prints a batch's failures, and gives its outcomes and each seed's features."""
    with tempfile.TemporaryDirectory(dir=tools.kept) as folder:
        batch = Batch(tools, Path(folder), devices)
        batch.check(seeds)
        features = {seed: batch.features(seed) for seed in seeds}
        report = ""
        for outcome in sorted(batch.outcomes, key=lambda outcome: outcome.seed):
            if outcome.verdict != "agrees":
                batch.keep(outcome.seed)
                report += f"seed {outcome.seed} {outcome.verdict} on {outcome.device} "
                report += f"[{' '.join(features[outcome.seed])}]: "
                report += outcome.details.replace(folder, str(tools.kept)) + "\n"
    print(report, end="", flush=True)
    print(f"finished {seeds[0]}..{seeds[-1] + 1}", file=sys.stderr)
    return batch.outcomes, features


def print_totals(outcomes: list[Outcome], features: dict[int, list[str]]) -> None:
    """A table by feature, and one by device. `rustc` counts what did not compile."""
    failed = {outcome.seed for outcome in outcomes if outcome.verdict != "agrees"}
    drawn = Counter(name for names in features.values() for name in names)
    failing = Counter(name for seed in failed for name in features[seed])
    print(f"\n{'feature':20}{'programs':>10}{'failed':>10}")
    for name in sorted(drawn):
        print(f"{name:20}{drawn[name]:10}{failing[name]:10}")

    counts = Counter((outcome.device, outcome.verdict) for outcome in outcomes)
    print(f"\n{'device':20}" + "".join(f"{verdict:>10}" for verdict in VERDICTS))
    for device in sorted({device for device, _ in counts}):
        print(f"{device:20}" + "".join(f"{counts[device, verdict]:10}" for verdict in VERDICTS))


def seed_range(text: str) -> range:
    """Reads `start..end`."""
    start, end = text.split("..")
    if not 0 <= int(start) < int(end):
        raise ValueError(text)
    return range(int(start), int(end))


def device_range(text: str) -> tuple[str, range]:
    """Reads `name` or `name@start..end`."""
    name, _, seeds = text.partition("@")
    return name, seed_range(seeds) if seeds else range(2**32)


def children_cpu_s() -> float:
    """The processor time of the commands that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    """Gives 1 if any program fails."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("seeds", type=seed_range, help="such as 0..20000")
    parser.add_argument("devices", type=device_range, nargs="+", help="cpu, or wgpu@0..2000")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="batches at a time")
    arguments = parser.parse_args()
    devices = dict(arguments.devices)

    tools = build(list(devices))
    tools.kept.mkdir(exist_ok=True)
    batches: dict[int, list[int]] = {}
    for seed in arguments.seeds:
        batches.setdefault(seed // BATCH, []).append(seed)

    started, cpu_before = time.monotonic(), children_cpu_s()
    with ThreadPoolExecutor(arguments.jobs) as workers:
        done = list(workers.map(lambda seeds: run_batch(tools, devices, seeds), batches.values()))
    outcomes = [outcome for batch, _ in done for outcome in batch]
    features = {seed: names for _, batch in done for seed, names in batch.items()}

    print_totals(outcomes, features)
    cost_ms = (children_cpu_s() - cpu_before) * 1000 / len(features)
    elapsed = time.monotonic() - started
    print(f"\n{len(features)} programs in {elapsed:.0f} s, {cost_ms:.0f} ms of CPU each")
    if all(outcome.verdict == "agrees" for outcome in outcomes):
        return 0
    print(f"The programs that failed are in {tools.kept}")
    return 1


if __name__ == "__main__":
    sys.exit(main())
