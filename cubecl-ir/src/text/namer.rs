//! Identifiers.

use hashbrown::HashMap;

/// Turns any text into distinct identifiers that C++ and WGSL accept.
///
/// A name is made of ASCII letters, digits and single underscores. It starts with a letter and does
/// not end with an underscore, so a back end's own names are safe if they do.
#[derive(Debug)]
pub struct Namer {
    is_reserved: fn(&str) -> bool,
    /// Each name given out, with the last suffix that was tried on it.
    taken: HashMap<String, u32>,
}

impl Namer {
    const MAX_LEN: usize = 48;

    /// A namer that avoids the words of a target. Numbering a word must make it free in the end.
    pub fn new(is_reserved: fn(&str) -> bool) -> Self {
        Self { is_reserved, taken: HashMap::new() }
    }

    /// A new name, as close to `hint` as it can be: `x`, then `x_2`, `x_3` and so on.
    pub fn name(&mut self, hint: &str) -> String {
        let base = Self::identifier(hint);
        let mut name = base.clone();
        let mut suffix = self.taken.get(&base).copied().unwrap_or(1);
        while self.taken.contains_key(&name) || (self.is_reserved)(&name) {
            suffix += 1;
            name = format!("{base}_{suffix}");
        }
        self.taken.insert(name.clone(), 1);
        self.taken.insert(base, suffix);
        name
    }

    fn identifier(hint: &str) -> String {
        let hint = hint.strip_prefix("r#").unwrap_or(hint);
        let words = hint.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        let mut name = words.collect::<Vec<_>>().join("_");
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert(0, 'v');
        }
        name.truncate(Self::MAX_LEN);
        name.truncate(name.trim_end_matches('_').len());
        name
    }
}
