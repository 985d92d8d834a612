//! Functions that WGSL lacks, or computes otherwise than Rust does.
//!
//! The files here hold items that are separated by empty lines. Their names end in an underscore,
//! which no name from a kernel does, and a shader gets those that it mentions. An item with a `$` is
//! a template for both `f32` and `f64`.
//!
//! The polynomials are Chebyshev fits on the ranges that their comments or callers give.
//!
//! A *pair* is a `vec2` that stands for the sum of its numbers, the second far smaller than the
//! first. Nothing in `f64/` depends on whether a product is fused with a sum.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use crate::target::Abilities;

type Applies = fn(&Abilities) -> bool;

const FILES: &[(&str, Applies)] = &[
    (include_str!("float.wgsl"), |_| true),
    (include_str!("strict.wgsl"), |_| true),
    (include_str!("with_int64.wgsl"), |device| device.int64),
    (include_str!("without_int64.wgsl"), |device| !device.int64),
    (include_str!("integer.wgsl"), |_| true),
    (include_str!("fp8.wgsl"), |_| true),
    (include_str!("with_f16.wgsl"), |device| device.f16),
    (include_str!("without_f16.wgsl"), |device| !device.f16),
    (include_str!("with_fma.wgsl"), |device| !device.emulates_fma),
    (include_str!("without_fma.wgsl"), |device| device.emulates_fma),
    (include_str!("gpu.wgsl"), |device| !device.exact_division),
    (include_str!("software.wgsl"), |device| device.exact_division),
    (include_str!("exponential.wgsl"), |_| true),
    (include_str!("trigonometric.wgsl"), |_| true),
    (include_str!("f64/arithmetic.wgsl"), |device| device.f64),
    (include_str!("f64/exponential.wgsl"), |device| device.f64),
    (include_str!("f64/logarithmic.wgsl"), |device| device.f64),
    (include_str!("f64/roots.wgsl"), |device| device.f64),
    (include_str!("f64/hyperbolic.wgsl"), |device| device.f64),
    (include_str!("f64/erf.wgsl"), |device| device.f64),
    (include_str!("f64/trigonometric.wgsl"), |device| device.f64),
];

/// Each placeholder, with its text for `f32` and for `f64`. Longer ones precede their prefixes.
const PLACEHOLDERS: &[(&str, [&str; 2])] = &[
    ("$SIGN", ["0x80000000u", "0x8000000000000000lu"]),
    ("$INFINITY", ["0x7f800000u", "0x7ff0000000000000lu"]),
    ("$NAN", ["0x7fc00000u", "0x7ff8000000000000lu"]),
    ("$FRACTION", ["23u", "52u"]),
    ("$EXPONENT", ["8u", "11u"]),
    ("$LEADING_ZEROS", ["countLeadingZeros", "leading_zeros_u64_"]),
    ("$S", ["", "f64_"]),
    ("$F", ["f32", "f64"]),
    ("$U", ["u32", "u64"]),
];

struct Item {
    text: String,
    applies: Applies,
}

struct Library {
    items: Vec<Item>,
    by_name: HashMap<String, Vec<usize>>,
}

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let mut library = Library { items: Vec::new(), by_name: HashMap::new() };
    for &(file, applies) in FILES {
        // A checkout may have changed the line endings.
        for template in file.replace('\r', "").split("\n\n") {
            for ty in 0..=usize::from(template.contains('$')) {
                let fill =
                    |text: String, (key, values): &(_, [_; 2])| text.replace(key, values[ty]);
                let text = PLACEHOLDERS.iter().fold(template.trim_end().to_owned(), fill);
                let name = mentions(&text).next().unwrap_or_default();
                library.by_name.entry(name.into()).or_default().push(library.items.len());
                library.items.push(Item { text, applies });
            }
        }
    }
    library
});

fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().filter_map(|line| line.split("//").next());
    let words = code.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    words.filter(|word| word.ends_with('_'))
}

/// The items that some code needs, directly or not.
pub(super) fn needed_by(code: &str, device: &Abilities) -> impl Iterator<Item = &'static str> {
    let mut needed = BTreeSet::new();
    let mut unread = vec![code];
    while let Some(text) = unread.pop() {
        for &index in mentions(text).filter_map(|name| LIBRARY.by_name.get(name)).flatten() {
            let item = &LIBRARY.items[index];
            if (item.applies)(device) && needed.insert(index) {
                unread.push(&item.text);
            }
        }
    }
    needed.into_iter().map(|index| &*LIBRARY.items[index].text)
}
