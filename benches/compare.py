#!/usr/bin/env python3
"""Runs the kernel benchmarks and PyTorch on one machine, and prints how their speeds compare.

A ratio above 1 means that CubeCL is faster. It needs PyTorch with CUDA.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    microseconds: float
    # The microseconds of what took turns with it in the same process.
    peers: dict[str, float]


def run_ours(binary: Path | None, filters: list[str]) -> tuple[dict[str, Row], bool]:
    """Each row by its name, and whether all rows gave right results."""
    manifest = Path(__file__).resolve().parent.parent / "Cargo.toml"
    cargo = ["cargo", "bench", "--manifest-path", str(manifest), "--bench", "kernels", "--"]
    command = [str(binary.resolve())] if binary else cargo
    try:
        done = subprocess.run(
            [*command, *filters, "--json"],
            stdout=subprocess.PIPE,
            text=True,
            check=False,
            env=os.environ | {"CUBECL_BENCH_PYTHON": sys.executable},
        )
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error}")
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    by_name = {row["name"]: Row(row["us"], row.get("peers", {})) for row in rows}
    return by_name, done.returncode == 0


def operation(name: str) -> str:
    """A row's name without the words that say how it was computed."""
    return re.sub(r" (eager|compiled)\b", "", name.split(" / ")[0])


def is_peer(theirs: str, ours: str) -> bool:
    return operation(theirs) == operation(ours)


def summarize(rows: dict[str, Row]) -> None:
    """Prints how each family of seeded products compares with cuBLAS."""
    families: dict[str, list[float]] = {}
    for name, (time, peers) in rows.items():
        if (
            found := re.search(r"(\d+)x(\d+)x(\d+) .*?(layer|random)$", name)
        ) and "cuBLAS" in peers:
            is_ragged = found[4] == "random" and any(int(side) % 8 for side in found.groups()[:3])
            family = found[4] + (", any sides" if is_ragged else "")
            families.setdefault(family, []).append(peers["cuBLAS"] / time)
    for family, ratios in families.items():
        mean, least, most = statistics.geometric_mean(ratios), min(ratios), max(ratios)
        print(
            f"{len(ratios)} products, {family}: {mean:.3f} of cuBLAS, from {least:.2f} to {most:.2f}"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="areas, or parts of rows' names")
    parser.add_argument("--binary", type=Path, help="a built benchmark to run in place of cargo")
    parser.add_argument(
        "--compiled", action="store_true", help="also time torch.compile, which starts slowly"
    )
    parser.add_argument("--json", action="store_true", help="print JSON lines in place of a table")
    options = parser.parse_args()

    ours, all_right = run_ours(options.binary, options.filters)
    if not ours:
        return 1
    try:
        import baselines
    except ImportError as error:
        sys.exit(f"{error}; install PyTorch with CUDA to compare with it")

    def is_wanted(theirs: str) -> bool:
        return (options.compiled or " compiled" not in theirs) and any(
            is_peer(theirs, name) for name in ours
        )

    theirs = {row.name: row.microseconds for row in baselines.measure(is_wanted)}
    if not options.json:
        print(f"{'':48}{'CubeCL us':>12}{'peer us':>12}{'ratio':>8}  peer")
    for name, (time, peers) in ours.items():
        peers |= {peer: peer_time for peer, peer_time in theirs.items() if is_peer(peer, name)}
        if options.json:
            print(json.dumps({"name": name, "us": time, "peers": peers}))
            continue
        if not peers:
            print(f"{name:48}{time:12.2f}")
        for peer, peer_time in peers.items():
            print(
                f"{name:48}{time:12.2f}{peer_time:12.2f}{peer_time / time:8.2f}  {'PyTorch' if peer == name else peer}"
            )
    if not options.json:
        summarize(ours)
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
