#!/usr/bin/env python3
"""Checks the outputs and gradients of `cubecl::attention` against PyTorch.

Each case's inputs go to a folder, where the kernel benchmark's executable adds our results. The truth
is `scaled_dot_product_attention` in f64. Our root mean square error may be twice that of PyTorch's
kernel in the case's own type, and our largest error four times its largest. PyTorch runs on a CUDA
card if it finds one.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from array import array
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

ROOT = Path(__file__).resolve().parent.parent
TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
RESULTS = ["output", "d_query", "d_key", "d_value"]

# cuDNN is left out, because it takes long to plan each new shape.
BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

# A relative error below this comes from the order of sums in f32, so PyTorch's counts as no less.
LEAST_ERROR = 2.0**-21

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Case:
    batch: int = 2
    heads: int = 2
    key_heads: int = 2
    queries: int = 300
    keys: int = 300
    dim: int = 64
    value_dim: int = 64
    causal: bool = False
    aligns_starts: bool = False
    window: tuple[int, int] | None = None
    query_lengths: tuple[int, ...] = ()
    key_lengths: tuple[int, ...] = ()
    mask: bool = False
    bias: bool = False
    cap: float | None = None


CASES = {
    "plain": Case(),
    "plain, dim 128": Case(queries=512, keys=512, dim=128, value_dim=128),
    "causal, dim 128": Case(dim=128, value_dim=128, causal=True),
    "causal, more keys": Case(queries=130, causal=True),
    "causal, more queries": Case(keys=130, causal=True),
    "causal from the start, more keys": Case(queries=130, causal=True, aligns_starts=True),
    "causal from the start, more queries": Case(keys=130, causal=True, aligns_starts=True),
    "grouped heads": Case(heads=6, causal=True),
    "window": Case(window=(70, 9)),
    "lengths": Case(batch=3, causal=True, query_lengths=(300, 77, 5), key_lengths=(211, 300, 0)),
    "mask": Case(mask=True),
    "bias": Case(bias=True),
    "soft cap": Case(cap=2.0),
    "odd dims": Case(queries=67, keys=131, dim=37, value_dim=21),
    "dim 256": Case(batch=1, dim=256, value_dim=256),
    "decoding": Case(heads=8, queries=1, keys=1500, key_lengths=(1500, 613)),
}


def build() -> str:
    """Builds the benchmark and gives its executable."""
    command = "cargo bench --bench kernels --no-run --message-format=json"
    messages = subprocess.check_output(command.split(), cwd=ROOT)
    executables = (json.loads(line).get("executable") for line in messages.splitlines())
    return str([path for path in executables if path][-1])


def draw(case: Case, dtype: str) -> Tensors:
    """Seeded inputs in f32, whose values the case's type holds exactly."""
    torch.manual_seed(1)
    shapes = {
        "query": (case.batch, case.heads, case.queries, case.dim),
        "key": (case.batch, case.key_heads, case.keys, case.dim),
        "value": (case.batch, case.key_heads, case.keys, case.value_dim),
        "d_output": (case.batch, case.heads, case.queries, case.value_dim),
    }
    if case.bias:
        shapes["bias"] = (1, case.heads, case.queries, case.keys)
    inputs = {name: torch.randn(shape).to(TYPES[dtype]).float() for name, shape in shapes.items()}
    if case.mask:
        inputs["mask"] = (torch.rand(case.batch, 1, case.queries, case.keys) < 0.6).float()
    for name, lengths in [("query_lengths", case.query_lengths), ("key_lengths", case.key_lengths)]:
        if lengths:
            inputs[name] = torch.tensor(lengths).float()
    return inputs


def write(folder: Path, case: Case, dtype: str, plan: str | None) -> None:
    """In the form that benches/kernels/attention/cases.rs describes."""
    folder.mkdir()
    options = {
        "type": dtype,
        "plan": plan,
        "causal": case.causal,
        "aligns_starts": case.aligns_starts,
        "window": case.window and " ".join(map(str, case.window)),
        "cap": case.cap,
    }
    lines = [f"{name} {value}" for name, value in options.items() if value]
    for name, tensor in draw(case, dtype).items():
        lines.append(" ".join([name, *map(str, tensor.shape)]))
        (folder / name).write_bytes(array("f", tensor.flatten().tolist()).tobytes())
    (folder / "case").write_text("\n".join(lines))


def visibility(case: Case, inputs: Tensors) -> Tensor:
    """Whether each query sees each key, as [batch, 1, queries, keys]."""
    queries = torch.tensor(case.query_lengths or [case.queries] * case.batch).view(-1, 1, 1, 1)
    keys = torch.tensor(case.key_lengths or [case.keys] * case.batch).view(-1, 1, 1, 1)
    query, key = torch.arange(case.queries).view(-1, 1), torch.arange(case.keys)
    distance = query - key + (0 if case.aligns_starts else keys - queries)
    visible = (query < queries) & (key < keys)
    if case.causal:
        visible &= distance >= 0
    if case.window:
        visible &= (distance <= case.window[0]) & (distance >= -case.window[1])
    if case.mask:
        visible &= inputs["mask"].bool()
    return visible


def attend(case: Case, inputs: Tensors, dtype: torch.dtype) -> list[Tensor]:
    """PyTorch's results, from operands in a form that its fused kernels take."""
    operands = [inputs[name].to(dtype, copy=True) for name in ["query", "key", "value"]]
    query, key, value = (
        functional.pad(operand.requires_grad_(), (0, -operand.size(3) % 8)) for operand in operands
    )
    key, value = (it.repeat_interleave(case.heads // case.key_heads, 1) for it in (key, value))
    scale, visible = case.dim**-0.5, visibility(case, inputs)
    # Some kernels give NaN for a query that sees nothing. It sees all here, and is zeroed after.
    is_blind = ~visible.any(3, keepdim=True)
    bias = None
    if case.bias or case.cap or not visible.all():
        wide = torch.promote_types(dtype, torch.float32)
        bias = torch.zeros(case.batch, case.heads, case.queries, case.keys, dtype=wide)
        if case.cap:
            # Soft capping is a bias that depends on the scores.
            scores = query.to(wide) @ key.to(wide).mT * scale
            bias = torch.tanh(scores / case.cap) * case.cap - scores
        if case.bias:
            bias = bias + inputs["bias"]
        bias = bias.masked_fill(~(visible | is_blind), -math.inf).to(dtype)
    with sdpa_kernel(BACKENDS):
        output = functional.scaled_dot_product_attention(query, key, value, bias, scale=scale)
    output = output[..., : case.value_dim].masked_fill(is_blind, 0.0)
    gradients = torch.autograd.grad(output, operands, inputs["d_output"].to(dtype))
    return [result.detach().double() for result in [output, *gradients]]


def sizes(tensor: Tensor) -> tuple[float, float]:
    """The root mean square and the largest magnitude."""
    return float(tensor.square().mean().sqrt()), float(tensor.abs().max())


def compare(folder: Path, case: Case, dtype: str) -> dict[str, tuple[float, float]]:
    """For each result, both sizes of our error as multiples of PyTorch's."""
    if (folder / "error").exists():
        raise ValueError((folder / "error").read_text())
    inputs, ratios = draw(case, dtype), {}
    truths, peers = attend(case, inputs, torch.float64), attend(case, inputs, TYPES[dtype])
    for name, truth, theirs in zip(RESULTS, truths, peers, strict=True):
        values = torch.frombuffer(bytearray((folder / name).read_bytes()), dtype=torch.float32)
        ours = values.to(truth.device).view(truth.shape)
        for author, result in [("our", ours), ("PyTorch's", theirs)]:
            if not result.isfinite().all():
                raise ValueError(f"{author} {name} is not finite")
        mean, largest = (
            error / max(peer, LEAST_ERROR * size)
            for error, peer, size in zip(
                sizes(ours - truth), sizes(theirs - truth), sizes(truth), strict=True
            )
        )
        ratios[name] = (mean, largest)
    return ratios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", help="parts of cases' names")
    parser.add_argument("--binary", help="the kernel benchmark, in place of building it")
    parser.add_argument("--device", default="cuda", help="CubeCL's device (default: cuda)")
    parser.add_argument("--types", nargs="+", choices=TYPES, default=list(TYPES))
    parser.add_argument("--plan", help="a plan to force, such as mma")
    parser.add_argument("--verbose", action="store_true", help="also print the cases that agree")
    options = parser.parse_args()
    names = [name for name in CASES if any(part in name for part in options.filters or [""])]
    if not names:
        parser.error(f"no such case; they are {list(CASES)}")
    binary = os.path.abspath(options.binary) if options.binary else build()
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    print(f"PyTorch {torch.__version__} on {torch.zeros(1).device}", flush=True)

    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        for dtype in set(options.types):
            for name in names:
                write(Path(folder, f"{dtype} {name}"), CASES[name], dtype, options.plan)
        settings = {"CUBECL_DEVICE": options.device, "CUBECL_ATTENTION_CASES": folder}
        if subprocess.run([binary], env=os.environ | settings, check=False).returncode != 0:
            sys.exit(f"{binary} failed")
        for dtype in options.types:
            agreed, worst = 0, 0.0
            for name in names:
                try:
                    ratios = compare(Path(folder, f"{dtype} {name}"), CASES[name], dtype)
                    verdict = ", ".join(f"{it} {a:.2f}/{b:.2f}" for it, (a, b) in ratios.items())
                    agrees = all(mean <= 2 and largest <= 4 for mean, largest in ratios.values())
                    worst = max(worst, *(mean for mean, _ in ratios.values()))
                except (ValueError, RuntimeError, OSError) as error:
                    verdict, agrees = str(error), False
                if options.verbose or not agrees:
                    print(f"{'ok' if agrees else 'WRONG':6}{dtype:5}{name:36} {verdict}")
                agreed += agrees
            print(
                f"{dtype}: {agreed} of {len(names)} cases agree; "
                f"the worst root mean square error is {worst:.2f} times PyTorch's",
                flush=True,
            )
            failures += agreed < len(names)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
