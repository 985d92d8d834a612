//! What holds for the project as a whole: the layering of its crates, and the manual's upkeep.

mod layers;
mod manual;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
