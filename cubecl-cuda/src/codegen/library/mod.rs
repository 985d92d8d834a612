//! The C++ definitions that generated code calls. A kernel's source has only those that it names.
//!
//! In the `.cuh` files, a definition is a paragraph whose first line is `// name`. It may use the
//! definitions before it, and `$NAME` stands for a constant of the report buffer's layout.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use cubecl_runtime::backend::report;

const FILES: &[&str] = &[
    include_str!("scalar.cuh"),
    include_str!("half.cuh"),
    include_str!("fp8.cuh"),
    include_str!("memory.cuh"),
    include_str!("plane.cuh"),
    include_str!("report.cuh"),
    include_str!("asynchronous.cuh"),
];

macro_rules! layout {
    ($($name:ident)*) => { &[$((concat!("$", stringify!($name)), report::$name)),*] };
}

/// A name comes after the longer ones that start with it.
const LAYOUT: &[(&str, usize)] = layout!(
    FAULT_TAG FAULT_MESSAGE FAULT_CUBE FAULT_UNIT FAULT_ARGS FAULT
    PRINT_USED PRINT_DROPPED PRINT_HEADER PRINT_CAPACITY PRINTS
);

const _: () = assert!(
    (report::FAULT_ARGS | report::PRINTS | report::PRINT_HEADER).is_multiple_of(2),
    "`write_argument` stores two words at once"
);

#[derive(Default)]
struct Library {
    /// Each definition's text, and the earlier ones that it names.
    definitions: Vec<(String, Vec<usize>)>,
    by_name: HashMap<&'static str, usize>,
    /// Keywords, macros, and the built-in names that a kernel's body may use.
    reserved: HashSet<&'static str>,
}

static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let reserved = include_str!("reserved.txt").split_whitespace().collect();
    let mut library = Library { reserved, ..Library::default() };
    for file in FILES {
        let lines: Vec<_> = file.lines().collect();
        for paragraph in lines.split(|line| line.is_empty()) {
            let [header, lines @ ..] = paragraph else { continue };
            let mut text = lines.join("\n");
            for (name, value) in LAYOUT {
                text = text.replace(name, &value.to_string());
            }
            let needs = library.named_in(&text).collect();
            library.by_name.insert(header.trim_start_matches("// "), library.definitions.len());
            library.definitions.push((text, needs));
        }
    }
    library
});

impl Library {
    fn named_in(&self, code: &str) -> impl Iterator<Item = usize> {
        let lines = code.lines().filter(|line| !line.starts_with("#line"));
        lines
            .filter_map(|line| line.split("//").next())
            .flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
            .filter_map(|word| self.by_name.get(word).copied())
    }
}

/// The definitions that some code needs, in an order that compiles.
pub(super) fn definitions_for(code: &str) -> impl Iterator<Item = &'static str> + use<> {
    let definitions = &LIBRARY.definitions;
    let mut needed = vec![false; definitions.len()];
    LIBRARY.named_in(code).for_each(|index| needed[index] = true);
    for (index, (_, needs)) in definitions.iter().enumerate().rev() {
        if needed[index] {
            needs.iter().for_each(|&earlier| needed[earlier] = true);
        }
    }
    definitions.iter().zip(needed).filter_map(|((text, _), needed)| needed.then_some(&**text))
}

/// Whether a variable must not have this name.
pub(super) fn is_reserved(name: &str) -> bool {
    // NVRTC's built-in header has many macros with these prefixes, none of them numbered.
    let is_numbered = name.rsplit_once('_').is_some_and(|(_, end)| end.parse::<u32>().is_ok());
    let may_be_macro = ["cuda", "CUDA", "CU_", "NV"].iter().any(|start| name.starts_with(start));
    (may_be_macro && !is_numbered)
        || LIBRARY.reserved.contains(name)
        || LIBRARY.by_name.contains_key(name)
}
