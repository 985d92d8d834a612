//! What the code being written may use. This is what keeps it within the borrow checker's rules.

use crate::Generator;
use crate::types::Ty;

#[derive(Clone, Default)]
pub struct Scope {
    pub variables: Vec<Variable>,
    /// The enclosing loops' labels.
    pub loops: Vec<String>,
    /// What `return` takes here, if it is allowed.
    pub result: Option<Ty>,
    /// The functions and closures that can be called: name, parameters, result.
    pub callables: Vec<(String, Vec<Ty>, Ty)>,
    /// Whether `h`, the hash of what the program has observed, can be written here.
    pub has_hash: bool,
    /// Whether a new variable may take the name of an old one.
    pub shadows: bool,
}

/// A place that holds a `Copy` value.
#[derive(Clone)]
pub struct Variable {
    /// A name, or a path from one such as `(*r1)` or `v2.0`.
    pub name: String,
    pub ty: Ty,
    pub is_mutable: bool,
}

impl Variable {
    fn is_plain(&self) -> bool {
        root(&self.name) == self.name && self.name != "self"
    }
}

/// The name that a place starts from.
pub fn root(place: &str) -> &str {
    let path = place.trim_start_matches(['(', '*']);
    path.split(|c: char| !c.is_alphanumeric()).next().unwrap_or(path)
}

impl Generator {
    pub fn admit(&mut self, name: &str, ty: &Ty, is_mutable: bool) {
        self.scope.variables.push(Variable { name: name.into(), ty: ty.clone(), is_mutable });
    }

    pub fn declare(&mut self, ty: Ty, is_mutable: bool) -> String {
        let name = self.name("v");
        self.admit(&name, &ty, is_mutable);
        name
    }

    /// As [`Self::declare`], but may shadow a variable.
    pub fn bind(&mut self, ty: Ty, is_mutable: bool) -> String {
        self.bind_over(self.scope.variables.len(), ty, is_mutable)
    }

    /// As [`Self::bind`], but shadows only one of the first `count` variables.
    pub fn bind_over(&mut self, count: usize, ty: Ty, is_mutable: bool) -> String {
        let (old, new) = self.scope.variables.split_at(count);
        let is_free = |v: &&Variable| v.is_plain() && new.iter().all(|w| w.name != v.name);
        let names = Vec::from_iter(old.iter().filter(is_free).map(|v| v.name.clone()));
        if self.scope.shadows
            && !self.one_in(3)
            && let Some(name) = self.pick_any(&names)
        {
            self.admit(&name, &ty, is_mutable);
            return name;
        }
        self.declare(ty, is_mutable)
    }

    /// The variables that no later one shadows, from the one at `start` on.
    pub fn visible(&self, start: usize) -> Vec<Variable> {
        let all = &self.scope.variables;
        let is_last = |&i: &usize| all[i + 1..].iter().all(|later| later.name != all[i].name);
        Vec::from_iter((start..all.len()).filter(is_last).map(|i| all[i].clone()))
    }

    /// Forgets what `write` declares, and whatever else it does to the scope.
    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.scope.clone();
        let written = write(self);
        self.scope = before;
        written
    }

    /// Writes code that may not change any variable, because something borrows them.
    pub fn frozen(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        self.scoped(|this| {
            this.scope.variables.iter_mut().for_each(|variable| variable.is_mutable = false);
            this.scope.has_hash = false;
            write(this)
        })
    }

    /// Writes code that may not mention the variables that these places are in.
    pub fn hiding(&mut self, places: &[&str], write: impl FnOnce(&mut Self) -> String) -> String {
        self.scoped(|this| {
            this.scope.variables.retain(|v| places.iter().all(|p| root(p) != root(&v.name)));
            write(this)
        })
    }

    /// Writes the body of a `move` closure or a function.
    pub fn body(&mut self, result: &Ty, write: impl FnOnce(&mut Self) -> String) -> String {
        self.frozen(|this| {
            // Capturing `*r` would move `r`.
            this.scope.variables.retain(Variable::is_plain);
            this.scope.loops.clear();
            this.scope.result = Some(result.clone());
            write(this)
        })
    }

    /// Writes code that sees only `xs` and the variables that `write` admits.
    pub fn isolated(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let pending = std::mem::take(&mut self.pending);
        let text = self.scoped(|this| {
            this.scope = Scope::default();
            write(this)
        });
        self.pending = pending;
        text
    }

    /// As [`Self::isolated`], for a block where there is no `xs`.
    pub fn detached(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let text = self.isolated(write);
        let words = if text.contains("xs") { "let xs: &[u32] = &WORDS; " } else { "" };
        format!("{{ {words}{text} }}")
    }
}
