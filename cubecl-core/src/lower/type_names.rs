//! What the lowering reads off `type_name`, which is all that generic code can learn of a type.
//!
//! Rust does not promise the form of these names, so the tests here pin what is relied on.

use core::any::type_name;

use cubecl_ir::DType;

use crate::mirror::element::ScalarType;
use crate::mirror::number::Defined;

/// The name without its leading `&` and lifetime.
fn after_ampersand(name: &str) -> Option<&str> {
    // A kernel's only raw pointers are references that are passed to `ptr`'s functions.
    let Some(rest) = name.strip_prefix('&') else {
        return name.strip_prefix("*const ").or(name.strip_prefix('*'));
    };
    Some(match rest.strip_prefix('\'') {
        Some(lifetime) => lifetime.split_once(' ').map_or("", |(_, rest)| rest),
        None => rest,
    })
}

/// The number of references that a type starts with.
pub(crate) fn reference_depth(name: &str) -> usize {
    after_ampersand(name)
        .map_or(0, |rest| 1 + reference_depth(rest.strip_prefix("mut ").unwrap_or(rest)))
}

/// The type behind all the references that a type starts with.
pub(crate) fn referent(name: &str) -> &str {
    after_ampersand(name).map_or(name, |rest| referent(rest.strip_prefix("mut ").unwrap_or(rest)))
}

/// Whether two names are of one type. The second may be an element's, with the rest of its array's.
pub(crate) fn is_same(name: &str, other: &str) -> bool {
    other.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with([';', ']']))
}

/// Whether two types differ in their arguments at most.
pub(crate) fn has_same_path(name: &str, other: &str) -> bool {
    name.split('<').next() == other.split('<').next()
}

pub(crate) fn is_mutable_reference(name: &str) -> bool {
    after_ampersand(name).is_some_and(|rest| rest.starts_with("mut "))
}

/// Whether a type is an array or a line, behind any references.
pub fn is_array_or_line(ty: &str) -> bool {
    let ty = ty.trim_start_matches('&').trim_start_matches("mut ");
    let line = core::any::type_name::<crate::Line<u8>>().trim_end_matches("u8>");
    ty.starts_with(line) || ty.strip_suffix(']').is_some_and(|it| it.ends_with(char::is_numeric))
}

/// The primitive type of this name.
pub(crate) fn primitive(name: &str) -> Option<ScalarType> {
    Some(ScalarType::Fixed(match name {
        "bool" => DType::Bool,
        "i8" => DType::I8,
        "i16" => DType::I16,
        "i32" => DType::I32,
        "i64" => DType::I64,
        "u8" => DType::U8,
        "u16" => DType::U16,
        "u32" => DType::U32,
        "u64" => DType::U64,
        "f32" => DType::F32,
        "f64" => DType::F64,
        "isize" => return Some(ScalarType::Isize),
        "usize" => return Some(ScalarType::Usize),
        _ => return None,
    }))
}

/// The scalar type of this name, be it a primitive or the placeholder of a `#[define]`.
pub(crate) fn scalar(name: &str) -> Option<ScalarType> {
    let Some(arguments) = name.strip_prefix(defined_path()) else { return primitive(name) };
    let mut arguments = arguments.trim_end_matches('>').split(", ");
    let index = arguments.next()?.parse().ok()?;
    Some(ScalarType::Defined(index, arguments.next().map_or(Some(0), |sign| sign.parse().ok())?))
}

fn defined_path() -> &'static str {
    type_name::<Defined<0>>().trim_end_matches(|symbol| symbol != '<')
}

/// Whether a type holds one that stands in for another: that of a `#[define]`, or of a closure, which
/// the kernel has its own copy of.
pub(crate) fn holds_placeholder(name: &str) -> bool {
    name.contains(defined_path()) || holds_closure(name)
}

pub(crate) fn holds_closure(name: &str) -> bool {
    name.split("{{closure}}").skip(1).any(|rest| !rest.starts_with("::"))
}

/// Whether a type holds one of std's that threads can change through a shared reference.
pub(crate) fn holds_lock_or_atomic(name: &str) -> bool {
    name.contains("core::sync::atomic::") || name.contains("std::sync::")
}

/// Each character outside all `<…>`, with its index.
fn outside_brackets(name: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut depth, mut previous) = (0, ' ');
    name.char_indices().filter(move |&(_, symbol)| {
        let is_arrow = core::mem::replace(&mut previous, symbol) == '-';
        let was_outside = depth == 0;
        depth += i32::from(symbol == '<') - i32::from(symbol == '>' && !is_arrow);
        was_outside
    })
}

/// What owns an item, and the item's own name without generic arguments.
fn split_item(name: &str) -> (&str, &str) {
    let colon = outside_brackets(name).filter(|&(_, symbol)| symbol == ':').last();
    let (owner, item) = colon.map_or(("", name), |(at, _)| (&name[..at - 1], &name[at + 1..]));
    (owner, item.split('<').next().unwrap_or(item))
}

/// The crate that declares the items of an owner. For `<Type as Trait>` it is the trait's.
fn declaring_crate(owner: &str) -> &str {
    let qualified = owner.strip_prefix('<').and_then(|inner| {
        let mut spaces = outside_brackets(inner).map(|(at, _)| &inner[at..]);
        spaces.find_map(|rest| rest.strip_prefix(" as "))
    });
    qualified.unwrap_or(owner).split("::").next().unwrap_or_default()
}

/// Whether a lowering is that of a function, or of the mirror of one of std's.
pub(crate) fn is_lowering_of(lowering: &str, function: &str) -> bool {
    let (owner, name) = match split_item(lowering) {
        (owner, "cube_lowering") => split_item(owner),
        (owner, name) => (owner, name.strip_prefix("cube_lowering_of_").unwrap_or(name)),
    };
    let (functions_owner, functions_name) = split_item(function);
    let is_language = |owner| declaring_crate(owner) == env!("CARGO_CRATE_NAME");
    // `half` and `cubecl_ir` declare the narrow floats.
    const MIRRORED: [&str; 7] =
        ["core", "alloc", "std", "half", "cubecl_ir", "glam", "num_complex"];
    let is_std = |owner| MIRRORED.contains(&declaring_crate(owner));
    let described = owner.strip_prefix('<').and_then(|it| it.rsplit_once(" as "));
    let is_described = described.is_some_and(|(ty, path)| {
        last_name(path).starts_with("CubeForeign") && has_same_path(ty, functions_owner)
    });
    let is_mirrored = is_std(functions_owner) && is_same_module(owner, functions_owner);
    name == functions_name.trim_start_matches("r#")
        && (owner == functions_owner
            || is_described
            || is_language(owner) && (is_mirrored || is_language(functions_owner)))
}

/// Whether a mirror's owner, if it is a module of free functions, stands for this one of std's.
fn is_same_module(mirror: &str, std: &str) -> bool {
    let functions = concat!(env!("CARGO_CRATE_NAME"), "::mirror::functions::");
    // Std declares a function in a private module below the one that exports it, or as an intrinsic.
    let declared = std.split("::").nth(1).map(|it| if it == "intrinsics" { "mem" } else { it });
    mirror.strip_prefix(functions).is_none_or(|module| declared == Some(module))
}

/// Whether an associated item is this type's, and of the trait with this last name if one is given.
pub(crate) fn belongs_to(item: &str, ty: &str, implemented: Option<&str>) -> bool {
    let (owner, _) = split_item(item);
    let own_trait = owner
        .strip_prefix('<')
        .and_then(|rest| rest.strip_prefix(ty)?.strip_prefix(" as ")?.strip_suffix('>'));
    match implemented {
        Some(name) => own_trait.is_some_and(|path| last_name(path) == name),
        None => own_trait.is_some() || owner == ty || owner.ends_with(&format!("<impl {ty}>")),
    }
}

/// The path of a tuple struct or variant, given the name of its constructor's type.
pub(crate) fn constructor_path(name: &str) -> &str {
    name.strip_suffix("::{{constructor}}").unwrap_or(name)
}

/// Whether a function's type has the mark that this compiler gives a constructor's, if it gives one.
pub(crate) fn may_be_constructor(name: &str) -> bool {
    let is_marked = |name: &str| constructor_path(name) != name;
    is_marked(name) || !is_marked(core::any::type_name_of_val(&Some::<()>))
}

/// The last name in a path.
pub(crate) fn last_name(path: &str) -> &str {
    split_item(path).1.trim_start_matches("r#")
}

#[cfg(test)]
mod tests {
    use core::any::type_name_of_val;

    use super::*;
    use crate::{Int, Line, mirror, select};

    #[test]
    fn references_are_counted() {
        let names = [
            type_name::<u32>(),
            type_name::<&mut &[&u8]>(),
            type_name::<Option<&u8>>(),
            type_name::<&fn(&u8)>(),
        ];
        assert_eq!(names.map(reference_depth), [0, 2, 0, 1]);
        assert_eq!(names.map(is_mutable_reference), [false, true, false, false]);
    }

    #[test]
    fn placeholders_are_found_inside_types() {
        assert!(holds_placeholder(type_name::<Option<Line<Defined<3, 1>>>>()));
        assert!(!holds_placeholder(type_name::<Option<Line<f32>>>()));
        assert_eq!(scalar(type_name::<Defined<3, 1>>()), Some(ScalarType::Defined(3, 1)));
        assert_eq!(scalar(type_name::<Defined<2>>()), Some(ScalarType::Defined(2, 0)));
        assert!(holds_placeholder("Map<Range<u32>, kernel::{{closure}}>"));
        assert!(!holds_placeholder("main::{{closure}}::Local"));
    }

    #[test]
    fn a_lowering_is_matched_with_its_function() {
        let lowerings = [
            type_name_of_val(&select::cube_lowering::<fn() -> u8>),
            type_name_of_val(&<u32 as Int>::cube_lowering_of_pow),
            type_name_of_val(&<u32 as mirror::Ord>::cube_lowering_of_min),
        ];
        let functions = [
            type_name_of_val(&select::<fn() -> u8>),
            type_name_of_val(&u32::pow),
            type_name_of_val(&u32::min),
        ];
        for (index, lowering) in lowerings.into_iter().enumerate() {
            let matches = functions.map(|function| is_lowering_of(lowering, function));
            assert_eq!(matches, [0, 1, 2].map(|other| other == index), "{lowering}");
        }
        assert!(!is_lowering_of(lowerings[0], "user::select"));
        assert!(!is_lowering_of(lowerings[2], "<u32 as user::Least>::min"));
    }

    #[test]
    fn functions_of_one_name_are_told_apart_by_their_modules() {
        let lowering = type_name_of_val(&mirror::functions::iter::repeat::cube_lowering::<u8>);
        assert!(is_lowering_of(lowering, type_name_of_val(&core::iter::repeat::<u8>)));
        assert!(!is_lowering_of(lowering, type_name_of_val(&core::array::repeat::<u8, 2>)));
    }

    #[test]
    fn an_item_tells_its_type_and_trait() {
        let (of_trait, inherent) =
            (type_name_of_val(&<u32 as Int>::pow), type_name_of_val(&u32::pow));
        assert!(belongs_to(of_trait, "u32", None) && belongs_to(of_trait, "u32", Some("Int")));
        assert!(!belongs_to(of_trait, "&u32", None) && !belongs_to(of_trait, "u32", Some("Float")));
        assert!(belongs_to(inherent, "u32", None) && !belongs_to(inherent, "u32", Some("Int")));
    }

    #[test]
    fn a_constructor_names_its_variant() {
        let path = constructor_path(type_name_of_val(&Err::<u8, fn() -> u8>));
        assert_eq!(path, format!("{}::Err", type_name::<Result<u8, fn() -> u8>>()));
        assert_eq!(last_name(path), "Err");
    }
}
