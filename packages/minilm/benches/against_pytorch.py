#!/usr/bin/env python3
"""Runs the encoder's benchmark, then the same weights and tokens through transformers' BertModel.

It fails if the outputs differ. A ratio above 1 means that CubeCL is faster. Both sides are timed on
the host's clock, from the call until the device is done, with the tokens already on the device.
"""

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

# Of each token's vector. Both sides round to f16 after every step.
LEAST_COSINE = 0.9995


def run_ours(binary: Path | None, sizes: list[str], folder: Path) -> None:
    manifest = Path(__file__).resolve().parent.parent / "Cargo.toml"
    cargo = ["cargo", "bench", "--manifest-path", str(manifest), "--no-default-features"]
    command = [str(binary.resolve())] if binary else [*cargo, "--bench", "encoder", "--"]
    try:
        with subprocess.Popen([*command, "--save", str(folder), *sizes]) as process:
            # This takes seconds and leaves the device alone, so it need not wait.
            importlib.import_module("transformers.models.bert.modeling_bert")
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error}")
    except ImportError as error:
        sys.exit(f"{error}; install PyTorch and transformers to compare with them")
    if process.returncode != 0:
        sys.exit("the benchmark failed")


def latency(work: Callable[[], object], wait: Callable[[], object], samples: int) -> float:
    """The median in microseconds, after a tenth as many calls to warm up."""
    times = []
    for _ in range(samples + samples // 10):
        start = time.perf_counter()
        work()
        wait()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times[-samples:])


def device_time(work: Callable[[], object]) -> float:
    """The median in microseconds on CUDA's clock, with the host given a head start."""
    import torch

    times: list[float] = []
    for _ in range(7):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda._sleep(40_000_000)
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return 1e3 * statistics.median(times)


def compare(folder: Path) -> bool:
    """Prints a table, and says whether all outputs agree."""
    import torch
    from safetensors.torch import load_file
    from transformers import BertConfig, BertModel

    has_gpu = torch.cuda.is_available()
    device = "cuda" if has_gpu else "cpu"
    wait = torch.cuda.synchronize if has_gpu else torch.cpu.synchronize
    report = json.loads((folder / "report.json").read_text())
    tensors = load_file(folder / "tensors.safetensors", device=device)
    outputs = {row["name"]: tensors.pop(row["name"]) for row in report["rows"]}
    config = BertConfig(**report["config"], attn_implementation="sdpa")
    model = BertModel(config, add_pooling_layer=False).half().to(device).eval()
    model.load_state_dict(tensors)

    print(f"\nPyTorch {torch.__version__} on {device}, eager, with SDPA and no mask")
    print(f"{'':8}{'CubeCL us':>11}{'PyTorch us':>12}{'ratio':>7}{'recorded':>10}  least cosine")
    all_agree = True
    with torch.inference_mode():
        for row in report["rows"]:
            forward = partial(model, torch.tensor(row["tokens"], device=device).view(row["size"]))
            pair = forward().last_hidden_state.float(), outputs[row["name"]].float()
            cosine = torch.cosine_similarity(*pair, dim=-1).min().item()
            theirs = latency(forward, wait, 100 if has_gpu else 1)
            ratios = f"{theirs / row['eager']:7.2f}{theirs / row['recorded']:10.2f}"
            print(f"{row['name']:8}{row['eager']:11.0f}{theirs:12.0f}{ratios}  {cosine:.6f}")
            if has_gpu:
                print(f"{'':8}PyTorch without its host's delays: {device_time(forward):.0f} us")
            all_agree &= cosine >= LEAST_COSINE
    return all_agree


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", help="sentences and tokens, such as 64x128")
    parser.add_argument("--binary", type=Path, help="a built benchmark to run in place of cargo")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        run_ours(options.binary, options.sizes, Path(folder))
        if not compare(Path(folder)):
            sys.exit(f"the outputs differ: a cosine is below {LEAST_COSINE}")


if __name__ == "__main__":
    main()
