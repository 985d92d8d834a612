//! Which variable or label a name means.
//!
//! `macro_rules` can put two of one name in scope, and a procedural macro cannot tell them apart.
//! So where there is a choice, the tree holds a constant expression that makes rustc choose.

use std::collections::BTreeMap;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Block, Ident, Item, Lifetime, Stmt};

use crate::names::{self, Case};

/// What is known of when a variable gets its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Comptime,
    /// A parameter without `#[comptime]`.
    Parameter,
    Unknown,
}

/// What a variable's `let` shows of the closures in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Closures {
    Unseen,
    /// It is one.
    Itself,
    /// Some of its parts are closures, and none of those is `move`.
    BorrowingParts,
}

#[derive(Clone)]
pub struct Variable {
    pub name: Ident,
    pub slot: u32,
    pub stage: Stage,
    pub is_mutable: bool,
    closures: Closures,
}

#[derive(Default)]
pub struct Scopes {
    variables: Vec<Variable>,
    slots: u32,
    blocks: Vec<Items>,
    /// For each set of variables of one name, their declarations and the names that should mean one.
    uses: BTreeMap<Vec<u32>, (Vec<Ident>, Vec<Ident>)>,
    /// The slot that each name so far has meant.
    mentions: Vec<u32>,
    labels: Vec<Target>,
    label_count: u32,
}

/// The items of an enclosing block, which hide the variables outside it.
#[derive(Default)]
struct Items {
    variables_outside: usize,
    /// With the case that each would have by convention, if it is a function or a constant.
    values: Vec<(Ident, Option<Case>)>,
    imports: Vec<syn::ItemUse>,
}

/// An enclosing loop or labelled block.
struct Target {
    label: Option<Lifetime>,
    id: u32,
    is_loop: bool,
    /// The site of its type.
    site: Option<u32>,
}

/// A block that fails to compile unless each name means one of the variables, inside some blocks.
fn confirmation(variables: &[Ident], names: &[Ident], blocks: &[&Items]) -> TokenStream {
    let private = names::private(Span::call_site());
    let tag = quote!(#private::TheVariableOfThisNameSoRenameOneOfThem);
    let test = blocks.iter().rfold(
        quote!([#tag, #(#names),*];),
        |inner, Items { imports, .. }| quote!({ #(#imports)* #inner }),
    );
    quote!({ #(let #variables = #tag;)* #test })
}

/// An expression for the slot of the variable that `name` means, among some of that spelling.
fn choose_slot(names: &[Ident], slots: &[u32], name: &Ident) -> TokenStream {
    match slots {
        [slot] => quote!(#slot),
        _ => quote!(const { #(let #names = #slots;)* #name }),
    }
}

impl Scopes {
    pub fn slots(&self) -> u32 {
        self.slots
    }

    /// How often variables have been named so far.
    pub fn mention_count(&self) -> usize {
        self.mentions.len()
    }

    /// The variables in scope that have been named since then.
    pub fn mentioned_since(&self, count: usize) -> Vec<&Variable> {
        let is_mentioned = |variable: &&Variable| self.mentions[count..].contains(&variable.slot);
        self.variables.iter().filter(is_mentioned).collect()
    }

    pub fn mark(&self) -> usize {
        self.variables.len()
    }

    pub fn restore(&mut self, mark: usize) {
        self.variables.truncate(mark);
    }

    pub fn declare(&mut self, name: &Ident, stage: Stage, is_mutable: bool) -> u32 {
        let (name, slot) = (name.clone(), self.slots);
        self.variables.push(Variable { name, slot, stage, is_mutable, closures: Closures::Unseen });
        self.slots += 1;
        self.slots - 1
    }

    pub fn note_closures_of_newest(&mut self, closures: Closures) {
        self.variables.last_mut().into_iter().for_each(|newest| newest.closures = closures);
    }

    /// What is known for a name, whichever variable of that spelling it means.
    pub fn closures(&self, name: &Ident) -> Closures {
        let all = self.spelled(name).map(|variable| variable.closures);
        all.reduce(|a, b| if a == b { a } else { Closures::Unseen }).unwrap_or(Closures::Unseen)
    }

    /// A constant expression for whether the variable that a name means is mutable.
    pub fn is_mutable(&self, name: &Ident) -> TokenStream {
        let (names, values): (Vec<_>, Vec<_>) =
            self.spelled(name).map(|it| (&it.name, it.is_mutable)).unzip();
        quote!({ #(let #names = #values;)* #name })
    }

    fn spelled(&self, name: &Ident) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(move |variable| variable.name.unraw() == name.unraw())
    }

    /// An expression for the slot of the variable of this name that was declared since a mark.
    pub fn slot_since(&self, mark: usize, name: &Ident) -> Option<TokenStream> {
        let found = self.variables[mark..].iter().filter(|it| it.name.unraw() == name.unraw());
        let (names, slots): (Vec<_>, Vec<_>) = found.map(|it| (it.name.clone(), it.slot)).unzip();
        (!slots.is_empty()).then(|| choose_slot(&names, &slots, name))
    }

    /// The newest variable of this name that was declared since a mark.
    fn find_since(&self, mark: usize, name: &Ident) -> Option<&Variable> {
        self.variables[mark..].iter().rfind(|variable| variable.name.unraw() == name.unraw())
    }

    /// The newest variable of this name, unless an item hides it.
    pub fn find(&self, name: &Ident) -> Option<&Variable> {
        let has_item =
            |items: &&Items| items.values.iter().any(|(item, _)| item.unraw() == name.unraw());
        self.find_since(
            self.blocks.iter().rfind(has_item).map_or(0, |items| items.variables_outside),
            name,
        )
    }

    /// What a function or a constant of the body's own is, whatever its name suggests.
    pub fn case_of_item(&self, name: &Ident) -> Option<Case> {
        let mut values = self.blocks.iter().rev().flat_map(|items| &items.values);
        values.find(|(item, _)| item.unraw() == name.unraw())?.1
    }

    pub fn enter_block(&mut self, block: &Block) {
        let mut items = Items { variables_outside: self.variables.len(), ..Items::default() };
        for statement in &block.stmts {
            match statement {
                Stmt::Item(Item::Use(import)) => items.imports.push(import.clone()),
                Stmt::Item(Item::Fn(function)) => {
                    items.values.push((function.sig.ident.clone(), Some(Case::Snake)))
                }
                Stmt::Item(
                    Item::Const(syn::ItemConst { ident, .. })
                    | Item::Static(syn::ItemStatic { ident, .. }),
                ) => {
                    items.values.push((ident.clone(), Some(Case::Capitals)));
                }
                Stmt::Item(Item::Struct(syn::ItemStruct {
                    ident,
                    fields: syn::Fields::Unit | syn::Fields::Unnamed(_),
                    ..
                })) => {
                    items.values.push((ident.clone(), None));
                }
                _ => {}
            }
        }
        self.blocks.push(items);
    }

    pub fn leave_block(&mut self) {
        self.blocks.pop();
    }

    /// An expression for the slot that a name means, if it is a variable. If imports could hide
    /// that, also a statement for the current block that confirms it.
    pub fn resolve(&mut self, name: &Ident) -> Option<(TokenStream, Option<TokenStream>)> {
        self.find(name)?;
        let is_match = |(_, variable): &(usize, &Variable)| variable.name.unraw() == name.unraw();
        let candidates = Vec::from_iter(self.variables.iter().enumerate().filter(is_match));
        let (names, slots): (Vec<_>, Vec<_>) =
            candidates.iter().map(|(_, found)| (found.name.clone(), found.slot)).unzip();
        let slot = choose_slot(&names, &slots, name);
        let newest = candidates.last()?.0;
        self.mentions.extend(slots.last());
        let may_hide =
            |items: &&Items| items.variables_outside > newest && !items.imports.is_empty();
        let crossed = Vec::from_iter(self.blocks.iter().filter(may_hide));
        if !crossed.is_empty() {
            return Some((slot, Some(confirmation(&names, std::slice::from_ref(name), &crossed))));
        }
        self.uses.entry(slots).or_insert((names, Vec::new())).1.push(name.clone());
        Some((slot, None))
    }

    /// Statements that fail to compile if hygiene makes a name that was resolved mean an item.
    pub fn confirmations(&self) -> TokenStream {
        self.uses.values().map(|(variables, names)| confirmation(variables, names, &[])).collect()
    }

    pub fn enter_label(
        &mut self,
        label: Option<&syn::Label>,
        is_loop: bool,
        site: Option<u32>,
    ) -> u32 {
        let label = label.map(|label| label.name.clone());
        self.labels.push(Target { label, id: self.label_count, is_loop, site });
        self.label_count += 1;
        self.label_count - 1
    }

    pub fn leave_label(&mut self) {
        self.labels.pop();
    }

    /// Expressions for the id of what a `break` or `continue` leaves, and for the site of its type,
    /// if it has one.
    pub fn label(&self, wanted: Option<&Lifetime>) -> (TokenStream, TokenStream) {
        let candidates = match wanted {
            Some(wanted) => {
                let is_match = |target: &&Target| {
                    target
                        .label
                        .as_ref()
                        .is_some_and(|label| label.ident.unraw() == wanted.ident.unraw())
                };
                Vec::from_iter(self.labels.iter().filter(is_match))
            }
            None => Vec::from_iter(self.labels.iter().rfind(|target| target.is_loop)),
        };
        // rustc reports an exit that has no target.
        if candidates.is_empty() {
            return (quote!(0), quote!(None));
        }
        let choose = |values: Vec<TokenStream>| match &values[..] {
            [only] => only.clone(),
            _ => {
                let found = Lifetime::new("'found", Span::mixed_site());
                let labels = candidates.iter().map(|target| &target.label);
                let nested = labels.zip(values).rfold(
                    quote!(break #wanted),
                    |inner, (label, value)| quote!(#label: { #inner }; break #found #value),
                );
                quote!(const { #found: { #nested } })
            }
        };
        let ids = candidates.iter().map(|Target { id, .. }| quote!(#id));
        let site = |target: &&Target| target.site.map_or(quote!(None), |site| quote!(Some(#site)));
        (choose(ids.collect()), choose(candidates.iter().map(site).collect()))
    }
}
