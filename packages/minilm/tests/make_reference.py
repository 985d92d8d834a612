#!/usr/bin/env python3
"""Writes reference.json with sentence-transformers, the model's reference implementation."""

import json
from importlib.metadata import version
from pathlib import Path

from sentence_transformers import SentenceTransformer

SENTENCES = [
    "How do I make bread rise?",
    "Yeast turns sugar into gas, which lifts the dough.",
    "The train to Zürich leaves at 07:45.",
    "",
    "naïve CAFÉ 東京 🙂 [SEP] unhappily",
    # Past the limit of 256 tokens.
    "Rivers carry silt to the sea. " * 40,
]


def main() -> None:
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
    rows = [
        {
            "sentence": sentence,
            "tokens": model.preprocess([sentence])["input_ids"][0].tolist(),
            "embedding": [round(value, 7) for value in model.encode(sentence).tolist()],
            "made_by": f"sentence-transformers {version('sentence-transformers')}",
        }
        for sentence in SENTENCES
    ]
    lines = ",\n".join(json.dumps(row, separators=(",", ":")) for row in rows)
    Path(__file__).with_name("reference.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
