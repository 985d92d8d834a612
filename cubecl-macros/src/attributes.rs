//! Questions about an item's attributes.

use syn::{Attribute, Ident};

use crate::names;

pub fn is_cube(attribute: &Attribute) -> bool {
    names::last(attribute.path()) == "cube"
}

pub fn has_cube(attributes: &[Attribute]) -> bool {
    attributes.iter().any(is_cube)
}

/// Whether an item has `#[cube(host)]`.
pub fn is_host_only(attributes: &[Attribute]) -> bool {
    let mut own = attributes.iter().filter(|attribute| is_cube(attribute));
    own.any(|attribute| attribute.parse_args::<Ident>().is_ok_and(|option| option == "host"))
}

pub fn has(attributes: &[Attribute], name: &str) -> bool {
    attributes.iter().any(|attribute| attribute.path().is_ident(name))
}
