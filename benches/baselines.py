#!/usr/bin/env python3
"""Times PyTorch and cuBLAS on the operations that the kernels have to match.

    python benches/baselines.py [part of a row's name ...]

Each section offers rows as a name and a function that gives microseconds, so only wanted rows cost
anything. Device times are medians of CUDA-event timings on random data.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

COUNT = 1 << 28
SQUARE = (16384, 16384)
TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
REDUCTIONS = [
    ((COUNT,), 0),
    *((shape, axis) for shape in (SQUARE, (1 << 22, 64), (64, 1 << 22)) for axis in (1, 0)),
    ((256, 1024, 1024), 1),
]
PRODUCTS = [
    *((1, side, side, side) for side in (1024, 2048, 4096, 8192)),
    (1, 4096, 14336, 4096),
    (1, 16, 4096, 4096),
    (1, 1, 4096, 4096),
    (1, 4097, 4099, 4095),
    (64, 1024, 1024, 1024),
]

Work = Callable[[], object]
Offers = Iterator[tuple[str, Callable[[], float]]]


class Row(NamedTuple):
    name: str
    microseconds: float


def random(shape: Sequence[int], kind: str = "f32") -> Tensor:
    return torch.randn(*shape, device="cuda", dtype=TYPES[kind])


def device_time(work: Work, repeats: int = 15) -> float:
    """Median microseconds of `work`, queued back to back so that the host stays ahead."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
    work()
    work()
    for event in events:
        work()
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(a.elapsed_time(b) for a, b in pairwise(events))) * 1e3


def on_random(
    function: Callable[..., object], kind: str, *shapes: Sequence[int]
) -> Callable[[], float]:
    """Offers the device time of `function` on random tensors of these shapes."""
    return lambda: device_time(partial(function, *(random(shape, kind) for shape in shapes)))


def host_time(work: Work, calls: int, samples: int = 31, wait: bool = False) -> float:
    """Host microseconds per call, in batches too short to fill the driver's queue."""
    work()
    times = []
    for _ in range(samples):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        if wait:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6 / calls


def capture(works: Sequence[Work], launches: int) -> torch.cuda.CUDAGraph:
    """A graph of `launches` calls that rotate through `works`."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        works[0]()
        stream.synchronize()
        graph.capture_begin()
        for index in range(launches):
            works[index % len(works)]()
        graph.capture_end()
    return graph


def burst_time(graph: torch.cuda.CUDAGraph) -> float:
    """One replay of a few milliseconds after a rest, which keeps average power far below the limit."""
    time.sleep(0.03)
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(200_000)  # lets the host queue the graph before the first event fires
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1e3


def ceilings() -> Offers:
    yield "copy (memcpy)", on_random(lambda x, y: y.copy_(x), "f32", [COUNT], [COUNT])
    yield "copy (kernel)", on_random(lambda x, y: torch.neg(x, out=y), "f32", [COUNT], [COUNT])
    yield "write only", on_random(lambda y: y.fill_(1.2345), "f32", [COUNT])


def elementwise() -> Offers:
    operations: dict[str, Callable[[Tensor, Tensor, Tensor], object]] = {
        "erf": lambda x, y, row: torch.erf(x, out=y),
        "gelu": lambda x, y, row: functional.gelu(x),
        "add row": lambda x, y, row: torch.add(x, row, out=y),
        "add column": lambda x, y, row: torch.add(x, row[:, None], out=y),
        "add transposed": lambda x, y, row: torch.add(x, x.T, out=y),
        "cumsum": lambda x, y, row: torch.cumsum(x.view(-1), 0, out=y.view(-1)),
        "cumsum rows": lambda x, y, row: torch.cumsum(x, 1, out=y),
        "cumsum columns": lambda x, y, row: torch.cumsum(x, 0, out=y),
        "transpose": lambda x, y, row: y.copy_(x.T),
        "add row compiled": compiled(lambda x, y, row: x + row),
        "transpose compiled": compiled(lambda x, y, row: x.T.contiguous()),
    }
    for kind in ("f32", "bf16"):
        for name, function in operations.items():
            yield f"{name} {kind}", on_random(function, kind, SQUARE, SQUARE, SQUARE[:1])


def compiled(function: Callable[..., object]) -> Callable[..., object]:
    """`torch.compile`, put off until the first call because importing the compiler takes seconds."""
    made: list[Callable[..., object]] = []

    def call(*tensors: Tensor) -> object:
        if not made:
            made.append(torch.compile(function, dynamic=False))
        return made[0](*tensors)

    return call


def reductions() -> Offers:
    for kind in ("f32", "bf16"):
        for shape, axis in REDUCTIONS:
            for name, reduce in {
                "sum": torch.sum,
                "max": torch.amax,
                "argmax": torch.argmax,
            }.items():
                yield (
                    f"{name} {kind} {list(shape)} axis {axis}",
                    on_random(partial(reduce, dim=axis), kind, shape),
                )
        for axis in (1, 0):
            others: list[tuple[str, Callable[..., object], Sequence[int], str]] = [
                ("sum", torch.sum, (16383, 16385), ""),
                ("sum", torch.sum, (1 << 26, 3), ""),
                ("sum", lambda x, dim: x.T.sum(dim), SQUARE, " transposed"),
                ("variance", torch.var, SQUARE, ""),
                ("logsumexp", torch.logsumexp, SQUARE, ""),
            ]
            for name, function, sizes, view in others:
                yield (
                    f"{name} {kind} {list(sizes)}{view} axis {axis}",
                    on_random(partial(function, dim=axis), kind, sizes),
                )


def normalisations() -> Offers:
    operations: dict[str, Callable[[Tensor, Tensor, Tensor], object]] = {
        "softmax": lambda x, scale, shift: torch.softmax(x, -1),
        "layer norm": lambda x, scale, shift: functional.layer_norm(x, x.shape[-1:], scale, shift),
        "rms norm": lambda x, scale, shift: functional.rms_norm(x, x.shape[-1:], scale, 1e-5),
    }
    for shape in ([32768, 4096], [4096, 32768]):
        for name, function in operations.items():
            for how, variant in (("eager", function), ("compiled", compiled(function))):
                yield (
                    f"{name} {how} {shape}",
                    on_random(variant, "bf16", shape, shape[1:], shape[1:]),
                )


def generators() -> Offers:
    yield "uniform f32", on_random(lambda y: y.uniform_(), "f32", [COUNT])
    yield "normal f32", on_random(lambda y: y.normal_(), "f32", [COUNT])
    yield "bernoulli f32", on_random(lambda y: y.bernoulli_(0.3), "f32", [COUNT])


def chain(x: Tensor, y: Tensor) -> Tensor:
    return x * (1 + torch.erf(x / 2**0.5)) / 2 + y


def row_lookup() -> float:
    ids = torch.arange(1 << 16, device="cuda") * 40503 % (1 << 16)
    return device_time(partial(functional.embedding, ids, random([1 << 16, 1024], "f16")))


def small_addition() -> float:
    x = random([32])
    return host_time(partial(torch.add, x, x), 1000, wait=True)


def tensors() -> Offers:
    yield "fused chain f32 eager", on_random(chain, "f32", [COUNT], [COUNT])
    yield "fused chain f32 compiled", on_random(compiled(chain), "f32", [COUNT], [COUNT])
    yield "row lookup f16", row_lookup
    yield "tensor operation, launched", small_addition


def product(label: str, batches: int, m: int, n: int, k: int) -> float:
    """Row-major A and B. The operand sets together span at least four times the L2."""
    kind = "f32" if label == "tf32" else label
    torch.set_float32_matmul_precision("high" if label == "tf32" else "highest")
    moved = batches * (m * k + k * n + m * n) * TYPES[kind].itemsize
    lead = (batches,) if batches > 1 else ()
    works = []
    for _ in range(-(-200_000_000 // moved)):
        a, b, c = (random((*lead, *shape), kind) for shape in ((m, k), (k, n), (m, n)))
        works.append(partial(torch.matmul, a, b, out=c))
    launches = min(256, max(3, int(3000 / device_time(works[0], 3))))
    graph = capture(works, launches)
    return statistics.median(burst_time(graph) for _ in range(7)) / launches


def matmul() -> Offers:
    cases = [(label, shape) for label in ("bf16", "f16") for shape in PRODUCTS]
    for label, shape in cases + [(label, (1, 4096, 4096, 4096)) for label in ("tf32", "f32")]:
        yield f"matmul {label} {'x'.join(map(str, shape))}", partial(product, label, *shape)


def launch_and_read() -> float:
    x = random([1])
    return host_time(lambda: x.neg_().item(), 200)


def graph_node() -> float:
    x = random([32])
    return device_time(capture([x.neg_], 200).replay) / 200


def transfer(upload: bool, pinned: bool) -> float:
    host, device = torch.ones(COUNT, pin_memory=pinned), random([COUNT])
    return host_time(
        partial(device.copy_, host) if upload else partial(host.copy_, device), 1, 5, wait=True
    )


def runtime() -> Offers:
    yield "launch", lambda: host_time(random([32]).neg_, 200)
    yield "launch, then read 4 bytes", launch_and_read
    yield "launch: graph node, device time", graph_node
    yield (
        "allocate and free",
        lambda: host_time(partial(torch.empty, 1024, device=torch.device("cuda")), 1000),
    )
    for name, upload in (("upload", True), ("download", False)):
        yield f"{name} 1 GiB", partial(transfer, upload, False)
        yield f"{name} 1 GiB pinned", partial(transfer, upload, True)


SECTIONS = [ceilings, elementwise, reductions, normalisations, generators, tensors, matmul, runtime]


def measure(is_wanted: Callable[[str], bool]) -> Iterator[Row]:
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}", file=sys.stderr)
    for section in SECTIONS:
        yield from (
            Row(name, microseconds()) for name, microseconds in section() if is_wanted(name)
        )


if __name__ == "__main__":
    for row in measure(lambda name: any(part in name for part in sys.argv[1:] or [""])):
        print(json.dumps({"name": row.name, "us": round(row.microseconds, 2)}), flush=True)
