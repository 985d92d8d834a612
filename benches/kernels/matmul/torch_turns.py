"""Takes PyTorch's turns for the matmul benchmark. It answers each line of input with a number.

scaled LAUNCHES SETS M N K tensor|row|block FAST     prepares a burst of fp8 products
grouped LAUNCHES SETS N K SIZE...                    prepares a burst of grouped ones
time                                                 gives the burst's seconds
"""

import sys
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

Work = Callable[[], Tensor]


def uniform(*shape: int) -> Tensor:
    return torch.empty(shape, device="cuda", dtype=torch.bfloat16).uniform_(-1, 1)


def scaled(words: list[str]) -> Work:
    m, n, k = map(int, words[:3])
    a, b = (uniform(rows, k).to(torch.float8_e4m3fn) for rows in (m, n))
    ones = partial(torch.ones, device="cuda")
    left, right = {
        "tensor": (ones(()), ones(())),
        "row": (ones(m, 1), ones(1, n)),
        "block": (ones(k // 128, m).T, ones(n // 128, k // 128).T),
    }[words[3]]
    options = {"out_dtype": torch.bfloat16, "use_fast_accum": words[4] == "true"}
    return partial(torch._scaled_mm, a, b.T, left, right, **options)


def grouped(words: list[str]) -> Work:
    n, k, *sizes = map(int, words)
    ends = torch.tensor(sizes).cumsum(0).to("cuda", torch.int32)
    experts = uniform(len(sizes), n, k).transpose(1, 2)
    return partial(torch._grouped_mm, uniform(sum(sizes), k), experts, offs=ends)


def capture(works: list[Work], launches: int) -> torch.cuda.CUDAGraph:
    works[0]()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        # Holding each set's latest output makes the outputs rotate too.
        outputs = {}
        for launch in range(launches):
            outputs[launch % len(works)] = works[launch % len(works)]()
    return graph


def seconds(graph: torch.cuda.CUDAGraph) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    # The host queues the turn meanwhile.
    torch.cuda._sleep(500_000)
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def main() -> None:
    for line in sys.stdin:
        kind, *words = line.split()
        if kind != "time":
            prepare = {"scaled": scaled, "grouped": grouped}[kind]
            works = [prepare(words[2:]) for _ in range(int(words[1]))]
            graph = capture(works, int(words[0]))
        print(seconds(graph), flush=True)


if __name__ == "__main__":
    main()
