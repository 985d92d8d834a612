#!/usr/bin/env python3
"""Draws the README's chart from the comparison's output.

python benches/compare.py --compiled --json | python benches/chart.py > docs/speed.svg
"""

import argparse
import fileinput
import json
import math
import sys
from html import escape

# Each bar's label, and the row that it shows.
BARS = {
    "matmul bf16, 8192³": "matmul bf16 1x8192x8192x8192",
    "matmul bf16, 4096³": "matmul bf16 1x4096x4096x4096",
    "matmul bf16, 1024³": "matmul bf16 1x1024x1024x1024",
    "matmul bf16, 1 × 4096 × 4096": "matmul bf16 1x1x4096x4096",
    "matmul bf16, 4097 × 4099 × 4095": "matmul bf16 1x4097x4099x4095",
    "matmul f32, 4096³": "matmul f32 1x4096x4096x4096",
    "matmul tf32, 4096³": "matmul tf32 1x4096x4096x4096",
    "gelu bf16": "gelu bf16",
    "sum f32, all": "sum f32 [268435456] axis 0",
    "argmax bf16, rows": "argmax bf16 [16384, 16384] axis 1",
    "softmax bf16": "softmax [32768, 4096]",
    "layer norm bf16": "layer norm [32768, 4096]",
    "transpose f32": "transpose f32",
    "running sum f32": "cumsum f32",
    "normal random f32": "normal f32",
}
WIDTH, LEFT, RIGHT, TOP, PITCH = 760, 260, 50, 56, 22
FASTER, SLOWER, INK = "#2b7bba", "#d9730d", "#333"


def text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(content)}</text>'


def draw(ratios: dict[str, float], title: str) -> str:
    most = max(2, math.ceil(max(ratios.values())))
    scale, bottom = (WIDTH - LEFT - RIGHT) / most, TOP + PITCH * len(ratios)
    style = f'font-family="sans-serif" font-size="13" fill="{INK}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}" {style}>',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<g font-size="15" font-weight="bold">{text(WIDTH / 2, 28, title, "middle")}</g>',
    ]
    for tick in range(most + 1):
        x, colour = LEFT + tick * scale, INK if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x:.0f} {TOP - 6}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, bottom + 18, f"{tick}×", "middle"))
    for index, (label, ratio) in enumerate(ratios.items()):
        y, colour = TOP + index * PITCH, FASTER if round(ratio, 2) >= 1 else SLOWER
        parts += [
            text(LEFT - 8, y + 12, label, "end"),
            f'<rect x="{LEFT}" y="{y}" width="{ratio * scale:.0f}" height="16" fill="{colour}"/>',
            text(LEFT + max(ratio, 1) * scale + 6, y + 12, f"{ratio:.2f}"),
        ]
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="JSON lines, in place of standard input")
    parser.add_argument("--title", default="Speed relative to the faster of cuBLAS and PyTorch")
    options = parser.parse_args()
    with fileinput.input(options.files) as lines:
        rows = [json.loads(line) for line in lines if line.startswith("{")]
    ratios = {row["name"]: min(row["peers"].values()) / row["us"] for row in rows if row["peers"]}
    if missing := [name for name in BARS.values() if name not in ratios]:
        sys.exit(f"the comparison has no peer for these rows: {missing}")
    print(draw({label: ratios[name] for label, name in BARS.items()}, options.title))


if __name__ == "__main__":
    main()
