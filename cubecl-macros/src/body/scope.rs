//! Which variable or label a name means.
//!
//! `macro_rules` can put two of one name in scope, and a procedural macro cannot tell them apart.
//! So where there is a choice, the tree holds a constant expression that makes rustc choose.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Ident, Lifetime};

/// What is known of when a variable gets its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Comptime,
    /// A parameter without `#[comptime]`.
    Parameter,
    Unknown,
}

pub struct Variable {
    pub name: Ident,
    pub slot: u32,
    pub stage: Stage,
    is_mutable: bool,
}

#[derive(Default)]
pub struct Scopes {
    variables: Vec<Variable>,
    slots: u32,
    /// For each enclosing closure, how many variables are outside it, and those that it uses.
    closures: Vec<(usize, Vec<usize>)>,
    /// Each enclosing loop or labelled block: its label, its id, and whether it is a loop.
    labels: Vec<(Option<Lifetime>, u32, bool)>,
    label_count: u32,
}

impl Scopes {
    pub fn slots(&self) -> u32 {
        self.slots
    }

    pub fn mark(&self) -> usize {
        self.variables.len()
    }

    pub fn restore(&mut self, mark: usize) {
        self.variables.truncate(mark);
    }

    pub fn declare(&mut self, name: &Ident, is_mutable: bool, stage: Stage) -> u32 {
        self.variables.push(Variable { name: name.clone(), slot: self.slots, stage, is_mutable });
        self.slots += 1;
        self.slots - 1
    }

    /// The newest variable of this name that was declared since a mark.
    pub fn find_since(&self, mark: usize, name: &Ident) -> Option<&Variable> {
        self.variables[mark..].iter().rfind(|variable| variable.name.unraw() == name.unraw())
    }

    pub fn find(&self, name: &Ident) -> Option<&Variable> {
        self.find_since(0, name)
    }

    /// An expression for the slot that a name means, if it is a variable. With `confirm`, it fails
    /// to compile if hygiene makes the name mean an item instead.
    pub fn resolve(&mut self, name: &Ident, confirm: bool) -> Option<TokenStream> {
        let is_match = |index: &usize| self.variables[*index].name.unraw() == name.unraw();
        let candidates: Vec<_> = (0..self.variables.len()).filter(is_match).collect();
        for (outside, captured) in &mut self.closures {
            captured.extend(candidates.iter().filter(|&index| index < outside));
        }
        let candidates = candidates.iter().map(|&index| &self.variables[index]);
        let (names, slots): (Vec<_>, Vec<_>) =
            candidates.map(|found| (&found.name, found.slot)).unzip();
        match slots[..] {
            [] => None,
            [slot] if !confirm => Some(quote!(#slot)),
            _ => Some(quote!(const { #(let #names = #slots;)* #name })),
        }
    }

    pub fn enter_closure(&mut self) {
        self.closures.push((self.variables.len(), Vec::new()));
    }

    /// The slot of each variable that the closure uses, and whether that can change.
    pub fn leave_closure(&mut self) -> Vec<(u32, bool)> {
        let (_, mut captured) = self.closures.pop().unwrap_or_default();
        captured.sort_unstable();
        captured.dedup();
        let variables = captured.into_iter().map(|index| &self.variables[index]);
        variables.map(|variable| (variable.slot, variable.is_mutable)).collect()
    }

    pub fn enter_label(&mut self, label: Option<&syn::Label>, is_loop: bool) -> u32 {
        self.labels.push((label.map(|label| label.name.clone()), self.label_count, is_loop));
        self.label_count += 1;
        self.label_count - 1
    }

    pub fn leave_label(&mut self) {
        self.labels.pop();
    }

    /// An expression for the id of what a `break` or `continue` leaves.
    pub fn label(&self, wanted: Option<&Lifetime>) -> TokenStream {
        let Some(wanted) = wanted else {
            let id = self.labels.iter().rfind(|(.., is_loop)| *is_loop).map_or(0, |(_, id, _)| *id);
            return quote!(#id);
        };
        let is_match = |(label, ..): &&(Option<Lifetime>, u32, bool)| {
            label.as_ref().is_some_and(|label| label.ident == wanted.ident)
        };
        match self.labels.iter().filter(is_match).collect::<Vec<_>>()[..] {
            [] => quote!(0),
            [(_, id, _)] => quote!(#id),
            ref candidates => {
                let found = Lifetime::new("'found", proc_macro2::Span::mixed_site());
                let nested = candidates.iter().rfold(
                    quote!(break #wanted),
                    |inner, (label, id, _)| quote!(#label: { #inner }; break #found #id),
                );
                quote!(const { #found: { #nested } })
            }
        }
    }
}
