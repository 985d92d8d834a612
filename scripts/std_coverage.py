#!/usr/bin/env python3
"""Lists the stable functions of std that kernels lack, and checks the table in docs/std.md.

What std has comes from the toolchain's HTML documentation (the `rust-docs` component), and what
kernels have from the sources of the mirrors. Each missing function needs a reason in `REASONS`.
"""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
MIRRORS = ROOT / "cubecl-core/src/mirror"
PAGE = ROOT / "docs/std.md"
TABLE = re.compile(r"^\| Of std \|.*\n(?:\|.*\n)*", re.MULTILINE)


class Subject(NamedTuple):
    """A row of the table."""

    title: str
    # Of std's documentation, without `.html`.
    pages: str
    # The traits and extensions that have its methods, or `module::` for free functions.
    owners: str


INTEGER = "Int Numeric IntMethods ByteMethods"
SUBJECTS = [
    Subject("Unsigned integers", "primitive.u32", f"{INTEGER} UnsignedMethods"),
    Subject("`u8`", "primitive.u8", f"{INTEGER} UnsignedMethods AsciiMethods"),
    Subject("Signed integers", "primitive.i32", f"{INTEGER} SignedMethods"),
    Subject(
        "`f32`, `f64`",
        "primitive.f32 primitive.f64",
        "Float Numeric FloatMethods StdFloatMethods ByteMethods",
    ),
    Subject("`bool`", "primitive.bool", "BoolMethods"),
    Subject(
        "Slices",
        "primitive.slice",
        "SliceMethods SortMethods ChunkMethods SelectionMethods Split*Methods "
        "AsciiSliceMethods ViewMethods FlattenMethods",
    ),
    Subject("Arrays", "primitive.array", "ArrayMethods"),
    Subject("`Option`", "option/enum.Option", "OptionMethods OptionOf* OptionAsSlice"),
    Subject("`Result`", "result/enum.Result", "ResultMethods ResultOf*"),
    Subject("`ControlFlow`", "ops/enum.ControlFlow", "ControlFlowMethods"),
    Subject("`Ordering`", "cmp/enum.Ordering", "OrderingMethods"),
    Subject("`Range`", "ops/struct.Range", "RangeMethods"),
    Subject("`RangeInclusive`", "ops/struct.RangeInclusive", "RangeInclusiveMethods"),
    Subject(
        "Other ranges",
        "ops/struct.RangeFrom ops/struct.RangeTo ops/struct.RangeToInclusive",
        "RangeFromMethods RangeTo*Methods",
    ),
    Subject("`Wrapping`", "num/struct.Wrapping", "WrappingMethods"),
    Subject("`Saturating`", "num/struct.Saturating", "Saturating*Methods"),
    Subject("`Iterator`", "iter/trait.Iterator", "Iterator"),
    Subject("`DoubleEndedIterator`", "iter/trait.DoubleEndedIterator", "DoubleEndedIterator"),
    Subject("`ExactSizeIterator`", "iter/trait.ExactSizeIterator", "ExactSizeIterator"),
    Subject("`Peekable`", "iter/struct.Peekable", "PeekableMethods"),
    Subject(
        "Iterators of slices and arrays",
        "slice/struct.Iter slice/struct.IterMut slice/struct.ChunksExact "
        "slice/struct.ChunksExactMut slice/struct.RChunksExact slice/struct.RChunksExactMut "
        "array/struct.IntoIter",
        "Rest*",
    ),
    *(
        Subject(f"`{module}::`", f"{module}/index", f"{module}::")
        for module in ("array", "cmp", "iter", "mem", "slice")
    ),
]

# Why kernels lack a function. A name may have wildcards, and the title of its row before a colon.
REASONS = {
    "The heap": "concat join into_vec to_vec new_*_slice sort_by_cached_key Slices:repeat "
    "Slices:to_ascii_*",
    "Raw pointers": "as_*ptr as_*ptr_range from_raw_parts* element_offset as_pin_*",
    "Text": "from_str_radix escape_ascii utf8_chunks",
    "A type's bytes": "align_to* align_of_val size_of_val transmute_copy zeroed",
    "`MaybeUninit`": "assume_init* write_*_of_slice",
    "`Drop`": "needs_drop",
    "A bound by `Deref`": "as_deref*",
}


class Functions(HTMLParser):
    """Collects the stable functions that one page of rustdoc's declares."""

    SECTIONS = ("implementations", "required-methods", "provided-methods", "functions")

    def __init__(self) -> None:
        super().__init__()
        self.section = ""
        # Each overload, and whether it is stable and not deprecated.
        self.found: list[tuple[str, bool]] = []
        # Whether a stability note here would be about the last function.
        self.in_header = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        id, classes = attributes.get("id", ""), attributes.get("class", "").split()
        if tag == "h2" and "section-header" in classes:
            self.section = id
        if self.section not in self.SECTIONS:
            return
        if self.section == "functions":
            match = re.fullmatch(r"fn\.(\w+)\.html", attributes.get("href", ""))
        else:
            match = re.fullmatch(r"(?:ty)?method\.(\w+)(?:-\d+)?", id)
        if match and (self.section != "functions" or self.in_header):
            self.found.append((match[1], True))
        if tag in ("dt", "section"):
            self.in_header = tag == "dt" or match is not None
        elif tag == "dd" or "docblock" in classes:
            self.in_header = False
        elif self.in_header and "stab" in classes and {"unstable", "deprecated"} & set(classes):
            self.found[-1] = (self.found[-1][0], False)


def in_std(docs: Path, subject: Subject) -> set[str]:
    names = set()
    for page in subject.pages.split():
        parser = Functions()
        parser.feed((docs / f"{page}.html").read_text())
        if not parser.found:
            sys.exit(f"{page}.html has no functions; rustdoc's markup may have changed")
        names |= {name for name, is_stable in parser.found if is_stable}
    return names


def owned_functions(source: str) -> Iterator[tuple[str, str]]:
    """Each method of a trait or an extension, with the name of that."""
    # A block ends at the first brace that is indented as it is. An empty trait is not one.
    block = r"^( *)(?:#\[cube\([^\n]*extension = |pub trait )(\w+)\b(?![^\n]*\{\}$).*?^\1}$"
    for match in re.finditer(block, source, re.MULTILINE | re.DOTALL):
        for name in re.findall(r"^ *fn (\w+)", match[0], re.MULTILINE):
            yield match[2], name
    # The functions that are one operation of the IR are listed in a macro's arguments.
    for match in re.finditer(r"^float_trait! {.*?^}", source, re.MULTILINE | re.DOTALL):
        for name in re.findall(r"^ *(\w+) [A-Z]\w+,$", match[0], re.MULTILINE):
            yield "Float", name


def in_kernels() -> dict[str, set[str]]:
    owners = defaultdict(set)
    for file in MIRRORS.rglob("*.rs"):
        source = file.read_text()
        for owner, name in owned_functions(source):
            owners[owner].add(name)
        if file.parent.name == "functions":
            owners[f"{file.stem}::"] = set(re.findall(r"^pub fn (\w+)", source, re.MULTILINE))
    return owners


def reason_for(subject: Subject, name: str) -> str | None:
    qualified = f"{subject.title.strip('`:')}:{name}"
    for reason, patterns in REASONS.items():
        if any(fnmatchcase(qualified if ":" in it else name, it) for it in patterns.split()):
            return reason
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="bring the table up to date")
    arguments = parser.parse_args()

    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], cwd=ROOT, text=True)
    docs = Path(sysroot.strip()) / "share/doc/rust/html/std"
    if not docs.is_dir():
        sys.exit("std's documentation is missing; run `rustup component add rust-docs`")

    owners = in_kernels()
    table, unexplained = "| Of std | Kernels have | Missing |\n| --- | --- | --- |\n", []
    for subject in SUBJECTS:
        wanted = in_std(docs, subject)
        missing = set(wanted)
        for owner, names in owners.items():
            if any(fnmatchcase(owner, pattern) for pattern in subject.owners.split()):
                missing -= names
        if missing:
            print(f"{subject.title}: {' '.join(sorted(missing))}")
        groups = defaultdict(list)
        for name in sorted(missing):
            groups[reason_for(subject, name)].append(f"`{name}`")
        unexplained += [f"{name} of {subject.title}" for name in groups.pop(None, [])]
        cell = " ".join(f"{why}: {', '.join(groups[why])}." for why in REASONS if why in groups)
        count = f"{len(wanted) - len(missing)} of {len(wanted)}"
        table += f"| {subject.title} | {count} | {cell or 'None'} |\n"

    if unexplained:
        print(f"Write a mirror, or add a reason to REASONS, for {', '.join(unexplained)}.")
        return 1
    page = PAGE.read_text()
    updated, tables = TABLE.subn(lambda _: table, page)
    if tables != 1:
        sys.exit(f"{PAGE.name} must have one table that starts with `| Of std |`")
    if arguments.write:
        PAGE.write_text(updated)
    elif updated != page:
        print(f"{PAGE.name} is out of date. Run scripts/std_coverage.py --write.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
