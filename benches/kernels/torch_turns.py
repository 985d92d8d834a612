"""Takes PyTorch's turns for the benchmarks. It answers each line of input with a number.

prepare LAUNCHES SETS WORK     captures a burst that rotates through sets of operands
time                           gives the burst's seconds

WORK is one of these:

scaled M N K tensor|row|block FAST
grouped N K SIZE...
attention BACKEND forward|backward|decode TYPE BATCH HEADS KEY_HEADS KEYS DIM RULE

BACKEND is cudnn, flash, efficient or flex. RULE is plain or causal, and for flex it is `cap CAP` or
`documents LENGTH...`.
"""

import os
import sys
import traceback
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

Work = Callable[[], object]
Attend = Callable[[Tensor, Tensor, Tensor], Any]

TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}
BACKENDS = {
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}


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


def fused(backend: str, is_causal: bool) -> Attend:
    def attend(query: Tensor, key: Tensor, value: Tensor) -> Any:
        with sdpa_kernel(BACKENDS[backend]):
            return torch.nn.functional.scaled_dot_product_attention(
                query, key, value, is_causal=is_causal, enable_gqa=query.size(1) != key.size(1)
            )

    return attend


@cache
def flex(batch: int, tokens: int, rule: str, *numbers: str) -> Attend:
    """Cached, so that a backward row does not compile the forward pass again."""
    from torch._functorch import config
    from torch.nn.attention.flex_attention import create_block_mask, flex_attention

    # A backward pass that overwrites what the forward pass saved cannot be repeated.
    config.donated_buffer = False
    compiled = torch.compile(flex_attention, dynamic=False, fullgraph=True)
    if rule == "cap":
        cap = float(numbers[0])

        def soft_cap(score: Tensor, _b: Tensor, _h: Tensor, _q: Tensor, _k: Tensor) -> Tensor:
            return torch.tanh(score * (1 / cap)) * cap

        return partial(compiled, score_mod=soft_cap)

    lengths = torch.tensor([int(number) for number in numbers])
    documents = torch.repeat_interleave(lengths).view(batch, tokens).to("cuda", torch.int32)

    def is_visible(sequence: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        return (key <= query) & (documents[sequence, query] == documents[sequence, key])

    blocks = create_block_mask(is_visible, batch, None, tokens, tokens, device="cuda")
    return partial(compiled, block_mask=blocks)


def attention(words: list[str]) -> Work:
    backend, stage, dtype = words[:3]
    batch, heads, key_heads, keys, dim = map(int, words[3:8])
    rule = words[8:]
    attend = flex(batch, keys, *rule) if backend == "flex" else fused(backend, rule == ["causal"])
    # With gradients wanted, the forward pass also writes the log-sum-exp, as ours does.
    is_training = stage != "decode"
    normal = partial(torch.randn, device="cuda", dtype=TYPES[dtype], requires_grad=is_training)
    query = normal(batch, heads, keys if is_training else 1, dim)
    key, value = (normal(batch, key_heads, keys, dim) for _ in range(2))
    if stage != "backward":
        return partial(attend, query, key, value)
    output = attend(query, key, value)
    d_output = torch.randn_like(output)
    return partial(torch.autograd.grad, output, (query, key, value), d_output, retain_graph=True)


def capture(works: list[Work], launches: int) -> torch.cuda.CUDAGraph:
    works[0]()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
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
    # Whatever a library prints must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    # A backward pass runs on its forward pass's stream, and the default one cannot be captured.
    torch.cuda.set_stream(torch.cuda.Stream())
    kinds = {"scaled": scaled, "grouped": grouped, "attention": attention}
    for line in sys.stdin:
        request, *words = line.split()
        try:
            if request == "prepare":
                launches, sets, kind, *words = words
                works = [kinds[kind](words) for _ in range(int(sets))]
                graph = capture(works, int(launches))
            print(seconds(graph), file=answers, flush=True)
        except Exception:  # noqa: BLE001 (the other rows can still run)
            traceback.print_exc()
            print("failed", file=answers, flush=True)


if __name__ == "__main__":
    main()
