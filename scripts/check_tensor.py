#!/usr/bin/env python3
"""Checks the values and gradients of every operation of `cubecl::tensor` against PyTorch.

A test of cubecl-tensor runs each case of operations.rs on random inputs, and writes the inputs, its
results and the case's spelling in Python to a file. PyTorch computes the same from those inputs in
f64, on a CUDA card if it finds one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

# The error allowed in an element, as a share of the largest magnitude in its tensor. Tensors of
# other types must be exact.
TOLERANCES = {"f32": 1e-5, "f16": 4e-3, "bf16": 3e-2, "f64": 1e-12}

Record = dict[str, Any]


def build() -> str:
    """Builds the tests and gives their executable."""
    command = "cargo test -p cubecl-tensor --test tensor --no-run --message-format=json"
    messages = subprocess.check_output(command.split(), cwd=ROOT)
    executables = (json.loads(line).get("executable") for line in messages.splitlines())
    return str([path for path in executables if path][-1])


def load(tensor: Record) -> Any:
    import torch

    values = torch.tensor(tensor["values"], dtype=torch.float64).reshape(tensor["shape"])
    if tensor["dtype"] in TOLERANCES:
        return values
    return values.bool() if tensor["dtype"] == "bool" else values.long()


def share_of_tolerance(ours: Record, theirs: Any, tolerance: float) -> float:
    """The largest error, where 1 is the most allowed."""
    import torch

    if list(theirs.shape) != ours["shape"]:
        raise ValueError(f"the shape is {ours['shape']}, and PyTorch's is {list(theirs.shape)}")
    if theirs.is_floating_point() != (ours["dtype"] in TOLERANCES):
        raise ValueError(f"the type is {ours['dtype']}, and PyTorch's is {theirs.dtype}")
    values, theirs = load(ours).double(), theirs.detach().double()
    is_same = (values == theirs) | (values.isnan() & theirs.isnan())
    if is_same.all():
        return 0.0
    if ours["dtype"] not in TOLERANCES:
        return float("inf")
    errors = torch.where(is_same, 0.0, (values - theirs).abs()).nan_to_num(nan=float("inf"))
    largest = float(theirs.nan_to_num(0.0, 0.0, 0.0).abs().max())
    return float(errors.max()) / (tolerance * max(largest, 0.1))


def compare(case: Record) -> dict[str, float]:
    """Each result's share of its tolerance."""
    import torch

    if "error" in case:
        raise ValueError(case["error"])
    inputs = dict(zip("xyz", map(load, case["inputs"]), strict=False))
    variables = {name: x.requires_grad_() for name, x in inputs.items() if x.is_floating_point()}
    output = eval(case["torch"], {"torch": torch, "F": torch.nn.functional, **inputs})
    # A case that casts is as coarse as the coarser type.
    tolerance = max(TOLERANCES[case["dtype"]], TOLERANCES.get(case["output"]["dtype"], 0.0))
    shares = {"value": share_of_tolerance(case["output"], output, tolerance)}
    if output.requires_grad != ("gradients" in case):
        raise ValueError("only one of the two has a gradient")
    if output.requires_grad:
        output.backward(load(case["weights"]).to(output.dtype))
        for (name, x), ours in zip(variables.items(), case["gradients"], strict=True):
            theirs = torch.zeros_like(x) if x.grad is None else x.grad
            shares[f"gradient of {name}"] = share_of_tolerance(ours, theirs, tolerance)
    return shares


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", help="the tests of cubecl-tensor, in place of building them")
    parser.add_argument("--device", default="cuda", help="CubeCL's device (default: cuda)")
    parser.add_argument("--types", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    parser.add_argument("--verbose", action="store_true", help="also print the cases that agree")
    options = parser.parse_args()
    binary = os.path.abspath(options.binary) if options.binary else build()

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cases.jsonl"
        settings = {
            "CUBECL_DEVICE": options.device,
            "CUBECL_EXPORT": str(path),
            "CUBECL_EXPORT_TYPES": ",".join(options.types),
        }
        command = [binary, "--ignored", "--exact", "--quiet", "pytorch::export"]
        # PyTorch takes seconds to start, which it does while the kernels compile.
        with subprocess.Popen(command, env=os.environ | settings) as export:
            try:
                import torch
            except ImportError as error:
                export.kill()
                sys.exit(f"{error}; install PyTorch to compare with it")
            torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
            print(f"PyTorch {torch.__version__} on {torch.zeros(1).device}", flush=True)
        if export.returncode != 0 or not path.exists():
            sys.exit(f"{binary} wrote no cases")
        cases = [json.loads(line) for line in path.read_text().splitlines()]

    failures = 0
    for dtype in options.types:
        chosen = sorted((it for it in cases if it["dtype"] == dtype), key=lambda it: it["torch"])
        agreed, worst = 0, 0.0
        for case in chosen:
            try:
                shares = compare(case)
                verdict = ", ".join(f"{name} {share:.2f}" for name, share in shares.items())
                share = max(shares.values())
            except (ValueError, RuntimeError) as error:
                verdict, share = str(error), float("inf")
            if share > 1 or options.verbose:
                print(f"{'ok' if share <= 1 else 'WRONG':6}{dtype:5}{case['torch']:48} {verdict}")
            agreed, worst = agreed + (share <= 1), max(worst, share)
        print(
            f"{dtype}: {agreed} of {len(chosen)} cases agree; "
            f"the worst error is {worst:.2f} times the tolerance of {TOLERANCES[dtype]}",
            flush=True,
        )
        failures += not chosen or agreed < len(chosen)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
