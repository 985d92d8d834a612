#!/usr/bin/env python3
"""Checks that public-api.txt lists the API of `cubecl` as it is.

The listing has all that users can reach through that crate, but for `#[doc(hidden)]` items. A line
that goes or changes may break them. A type of ours that they cannot name is marked with `?`.
"""

import argparse
import difflib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rustdoc_text import Json, Printer, after, tagged

ROOT = Path(__file__).resolve().parent.parent
LISTING = ROOT / "public-api.txt"
FACADE = "cubecl"
STD = {"core", "alloc", "std"}
AUTO_TRAITS = {"Send", "Sync"}
# These come and go with the compiler, as other automatic traits do.
UNLISTED_TRAITS = {"StructuralPartialEq", "TrivialClone"}


class Key(NamedTuple):
    """An item, by where it is defined. Ids differ from one crate's JSON to the next."""

    path: tuple[str, ...]
    kind: str


class Crate:
    def __init__(self, file: Path) -> None:
        self.json = json.loads(file.read_text())

    def item(self, id: int | None) -> Json:
        """`None` if it is hidden, private or another crate's."""
        return self.json["index"].get(str(id))

    def key(self, id: int) -> Key:
        summary = self.json["paths"].get(str(id), {"path": [FACADE, "hidden"], "kind": ""})
        return Key(tuple(summary["path"]), summary["kind"])


class Api:
    def __init__(self, crates: dict[str, Crate]) -> None:
        self.crates = crates
        self.definitions = {
            crate.key(item["id"]): (crate, item)
            for crate in crates.values()
            for item in crate.json["index"].values()
            if item["crate_id"] == 0 and str(item["id"]) in crate.json["paths"]
        }
        # Each item's public paths. The first is the one that it is listed under.
        self.paths: dict[Key, list[str]] = defaultdict(list)
        facade = crates[FACADE]
        modules = deque([("", facade.key(facade.json["root"]))])
        while modules:
            prefix, module = modules.popleft()
            for name, key in sorted(self.members(*self.definitions[module])):
                is_new = key not in self.paths
                self.paths[key].append(prefix + name)
                if is_new and key.kind == "module" and key in self.definitions:
                    modules.append((f"{prefix}{name}::", key))
        self.mentioned: list[Key] = []

    def members(self, crate: Crate, module: Json) -> Iterator[tuple[str, Key]]:
        for member in filter(None, map(crate.item, module["inner"]["module"]["items"])):
            kind, inner = tagged(member["inner"])
            if kind != "use":
                yield member["name"], crate.key(member["id"])
            elif not inner["is_glob"]:
                yield inner["name"], crate.key(inner["id"])
            elif source := crate.item(inner["id"]):
                yield from self.members(crate, source)
            elif self.is_ours(key := crate.key(inner["id"])):
                yield from self.members(*self.definitions[key])
            else:
                yield "*", Key((*key.path, "*"), "glob")

    def is_ours(self, key: Key) -> bool:
        return key.path[0] in self.crates

    def printer(self, crate: Crate) -> Printer:
        def name(id: int) -> str:
            key = crate.key(id)
            self.mentioned.append(key)
            if self.is_ours(key):
                return self.paths[key][0] if key in self.paths else f"?{key.path[-1]}"
            # Other crates move their items between private modules.
            origin, name = key.path[0], key.path[-1]
            return name if origin in STD and name != "Error" else f"{origin}::{name}"

        return Printer(name)

    def impls(self) -> dict[Key, list[str]]:
        """The lines of each impl, under its type, or else under its trait."""
        blocks: dict[Key, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        plain: dict[tuple[Key, str, str], list[str]] = defaultdict(list)
        for crate in self.crates.values():
            printer = self.printer(crate)
            for item in crate.json["index"].values():
                kind, impl = tagged(item["inner"])
                if kind != "impl" or impl["blanket_impl"]:
                    continue
                self.mentioned.clear()
                target = printer.type(impl["for"])
                trait = printer.path(impl["trait"]) if impl["trait"] else ""
                ours = list(filter(self.is_ours, self.mentioned))
                if not ours or any(key not in self.paths for key in ours):
                    continue
                if trait in UNLISTED_TRAITS or impl["is_synthetic"] and trait not in AUTO_TRAITS:
                    continue
                members = [
                    printer.declaration(member["name"], member)
                    for member in filter(None, map(crate.item, impl["items"]))
                    if not trait or "assoc_type" in member["inner"]
                ]
                head = f"impl{printer.parameters(impl['generics'])} "
                tail = target + printer.where(impl["generics"])
                if members:
                    blocks[ours[0]][f"{head}{trait}{' for ' * bool(trait)}{tail}"] += members
                elif trait:
                    plain[ours[0], head, tail].append("!" * impl["is_negative"] + trait)
        for (owner, head, tail), traits in plain.items():
            blocks[owner][f"{head}{', '.join(sorted(set(traits)))} for {tail}"] = []
        return {
            owner: [
                line for head in sorted(heads) for line in [head, *indented(sorted(heads[head]))]
            ]
            for owner, heads in blocks.items()
        }

    def fields(self, crate: Crate, shape: Json) -> list[str]:
        """Those of a struct or a variant. `..` stands for private ones."""
        kind, inner = tagged(shape)
        ids = inner if kind == "tuple" else inner["fields"] if inner else []
        public = list(filter(None, map(crate.item, ids)))
        printer = self.printer(crate)
        lines = [f"{f['name']}: {printer.type(f['inner']['struct_field'])}" for f in public]
        has_more = (
            len(public) < len(ids) or isinstance(inner, dict) and inner["has_stripped_fields"]
        )
        return lines + [".."] * has_more

    def body(self, crate: Crate, item: Json) -> Iterator[str]:
        kind, inner = tagged(item["inner"])
        if kind == "struct":
            yield from self.fields(crate, inner["kind"])
        elif kind == "enum":
            for variant in filter(None, map(crate.item, inner["variants"])):
                fields = ", ".join(self.fields(crate, variant["inner"]["variant"]["kind"]))
                yield attributes(variant) + variant["name"] + (fields and f" {{ {fields} }}")
        elif kind == "trait":
            members = filter(None, map(crate.item, inner["items"]))
            for member in sorted(members, key=lambda member: str(member["name"])):
                contents = tagged(member["inner"])[1]
                is_provided = bool(contents.get("has_body") or contents.get("value"))
                yield (
                    self.printer(crate).declaration(member["name"], member)
                    + " { .. }" * is_provided
                )

    def lines(self) -> Iterator[str]:
        impls = self.impls()
        entries = [(path, key) for key, paths in self.paths.items() for path in paths]
        for path, key in sorted(entries, key=lambda entry: (entry[0].rpartition("::"), entry[1])):
            if path != self.paths[key][0]:
                yield f"use {self.paths[key][0]} as {path}"
            elif not self.is_ours(key):
                yield f"use {'::'.join(key.path[:1] + key.path[1:][-1:])} as {path}"
            elif key.kind == "module":
                yield f"mod {path}"
            elif key in self.definitions:
                crate, item = self.definitions[key]
                yield attributes(item) + self.printer(crate).declaration(path, item)
                yield from indented([*self.body(crate, item), *impls.get(key, [])])


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def attributes(item: Json) -> str:
    return "#[non_exhaustive] " * ("non_exhaustive" in item["attrs"])


def document(metadata: Json) -> dict[str, Crate]:
    """Runs rustdoc on every library of the workspace."""
    with tempfile.TemporaryDirectory() as folder:
        # JSON output is unstable. Were cargo to see the variable, it would rebuild everything.
        rustdoc = Path(folder, "rustdoc")
        rustdoc.write_text('#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc "$@"\n')
        rustdoc.chmod(0o755)
        settings = {"RUSTDOC": str(rustdoc), "RUSTDOCFLAGS": "-Zunstable-options -wjson"}
        # The features that name CUDA versions exclude each other, and add no items.
        features = [name for name in facade(metadata)["features"] if not name.startswith("cuda-")]
        command = ["cargo", "doc", "--quiet", "--no-deps", "--lib", "--workspace"]
        command += ["--features", ",".join(features)]
        subprocess.run(command, cwd=ROOT, env=os.environ | settings, check=True)
    docs = Path(metadata["target_directory"], "doc")
    return {name: Crate(docs / f"{name}.json") for name in libraries(metadata)}


def facade(metadata: Json) -> Json:
    return next(package for package in metadata["packages"] if package["name"] == FACADE)


def libraries(metadata: Json) -> dict[str, Path]:
    """The source folder of each library."""
    targets = (target for package in metadata["packages"] for target in package["targets"])
    return {
        target["name"]: Path(target["src_path"]).parent
        for target in targets
        if {"lib", "proc-macro"} & set(target["kind"])
    }


def settings(metadata: Json) -> Iterator[str]:
    """The cargo features and the environment variables."""
    features = facade(metadata)["features"]
    for name, enabled in sorted(features.items()):
        yield f"feature {name}{after(' = ', ', '.join(sorted(features.keys() & enabled)))}"
    files = (file for folder in libraries(metadata).values() for file in folder.rglob("*.rs"))
    text = "".join(
        file.read_text() for file in files if "tests" not in file.relative_to(ROOT).parts
    )
    yield from (f"env {name}" for name in sorted(set(re.findall(r'"(CUBECL_[A-Z_]+)"', text))))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="bring the listing up to date")
    arguments = parser.parse_args()

    command = ["cargo", "metadata", "--no-deps", "--format-version=1"]
    metadata = json.loads(subprocess.check_output(command, cwd=ROOT))
    header = "// The API of `cubecl`, with paths from its root. Written by scripts/public_api.py."
    lines = [header, *settings(metadata), *Api(document(metadata)).lines()]
    if arguments.write:
        LISTING.write_text("\n".join(lines) + "\n")
        return 0
    listed = LISTING.read_text().splitlines()
    if listed == lines:
        return 0
    print("\n".join(difflib.unified_diff(listed, lines, LISTING.name, "the code", lineterm="")))
    print("The public API has changed. If that is meant, run scripts/public_api.py --write.")
    return 1


if __name__ == "__main__":
    sys.exit(main())
