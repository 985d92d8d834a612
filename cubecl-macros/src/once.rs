//! Finds bounds under which a closure could be called by value twice.
//!
//! A kernel calls a closure where it is. Rust does too, except through `FnOnce`, where it calls a
//! moved value. Only if that is `Copy` does the original survive to show the difference. A closure
//! that is written for an `FnOnce` bound is called that way wherever it goes, so the bound need not
//! say `Copy`. Those that do are refused here. For the rest, the lowering refuses a closure with state.

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{GenericArgument, Generics, Ident, Item, PathArguments, TypeParamBound};

use crate::function::Function;
use crate::{Errors, names};

/// The traits that are known not to imply `Copy`.
const NOT_COPY: &str = "FnOnce Clone Send Sync Sized Unpin CubeType";
/// The traits that are known not to imply `FnOnce`.
const NOT_ONCE: &str = "Clone Copy Send Sync Sized Unpin CubeType Iterator IntoIterator \
    DoubleEndedIterator ExactSizeIterator Element Numeric Int Float Add Sub Mul Div Rem Neg AddAssign \
    PartialEq Eq PartialOrd Ord Default Debug Sum Product From Into";

/// Whether a type's parameters have such bounds.
pub fn in_type(generics: &Generics) -> bool {
    let mut finder = Finder::default();
    finder.visit_generics(generics);
    finder.bounds.iter().any(|(ty, _)| finder.may_be_only_once(ty))
}

/// The indices of a function's parameters that have such bounds, and that it can copy or hand back.
/// Also whether it may bound a closure that is in none of them, since that is made later.
pub fn params(function: &Function) -> (Vec<usize>, bool) {
    let mut finder = Finder::default();
    finder.visit_generics(&function.owner.generics);
    let of_owner = finder.bounds.len();
    finder.visit_generics(&function.signature.generics);
    function.params.iter().for_each(|param| finder.visit_type(&param.ty));

    let types = Vec::from_iter(function.params.iter().map(|param| param.ty.to_token_stream()));
    let (mut found, mut bounds_later) = (Vec::new(), false);
    for (at, (ty, _)) in finder.bounds.iter().enumerate() {
        // An associated type, such as `I::Item`, comes out of whatever holds an `I`.
        let (base, is_associated) = ty.split_once(" :: ").map_or((&**ty, false), |it| (it.0, true));
        let holds = |tokens: &TokenStream| {
            let is_named = |word: &Ident| word == base || at < of_owner && word == "Self";
            names::mentions(tokens.clone(), &is_named)
                || ty.starts_with("impl ") && tokens.to_string().contains(base)
        };
        let holders = Vec::from_iter((0..types.len()).filter(|&index| holds(&types[index])));
        let may_leave = at < of_owner
            || is_associated
            || holders.len() > 1
            || holds(&function.result.to_token_stream())
            || holds(&finder.text);
        let is_passed = holders.iter().any(|&index| types[index].to_string() == *ty);
        bounds_later |= finder.may_be_only_once(ty) && finder.has(ty, "FnOnce") && !is_passed;
        if finder.may_be_only_once(ty) && (may_leave || finder.may_be_copy(ty)) {
            found.extend(holders);
        }
    }
    found.sort_unstable();
    found.dedup();
    (found, bounds_later)
}

/// Whether a function's result is an `impl Trait` with such bounds, that may also be `Copy`.
pub fn in_result(function: &Function) -> bool {
    let mut finder = Finder::default();
    finder.visit_return_type(&function.signature.output);
    finder.bounds.iter().any(|(ty, _)| finder.may_be_only_once(ty) && finder.may_be_copy(ty))
}

/// Items that fail to compile unless the bounds that are spelled `Fn` or `FnMut` are std's.
pub fn confirmations(function: &Function) -> TokenStream {
    let mut finder = Finder::default();
    finder.visit_generics(&function.owner.generics);
    finder.visit_signature(&function.signature);
    finder.repeatable.iter().map(|path| names::confirm_std(path, "std_trait_names")).collect()
}

pub fn check(item: &Item, errors: &mut Errors) {
    let mut finder = Finder::default();
    finder.visit_item(item);
    finder.check_from(0);
    let message = "a kernel cannot call a closure that is `FnOnce` and may be `Copy`; bound it by \
                   `Fn` or `FnMut`, or by `FnOnce + Clone` alone";
    finder.refused.into_iter().for_each(|span| errors.add(span, message));
}

#[derive(Default)]
struct Finder {
    /// Each type in scope as it is spelled, with a trait that bounds it.
    bounds: Vec<(String, Ident)>,
    /// All the bounds so far, with their arguments.
    text: TokenStream,
    /// The bounds that are spelled `Fn` or `FnMut`.
    repeatable: Vec<syn::Path>,
    /// Where a bound says `FnOnce` and may say `Copy`.
    refused: Vec<Span>,
}

impl Finder {
    fn add<'b>(&mut self, ty: &str, bounds: impl IntoIterator<Item = &'b TypeParamBound>) {
        for bound in bounds {
            let TypeParamBound::Trait(bound) = bound else { continue };
            bound.to_tokens(&mut self.text);
            self.bounds.push((ty.to_owned(), names::last(&bound.path)));
            if names::is_among(&names::last(&bound.path), "Fn FnMut") {
                self.repeatable.push(bound.path.clone());
            }
            let arguments = bound.path.segments.iter().filter_map(|it| match &it.arguments {
                PathArguments::AngleBracketed(arguments) => Some(&arguments.args),
                _ => None,
            });
            for argument in arguments.flatten() {
                if let GenericArgument::Constraint(constraint) = argument {
                    self.add(&format!("{ty} :: {}", constraint.ident), &constraint.bounds);
                }
            }
        }
    }

    fn traits(&self, ty: &str) -> impl Iterator<Item = &Ident> {
        self.bounds.iter().filter(move |(other, _)| other == ty).map(|(_, name)| name)
    }

    fn has(&self, ty: &str, traits: &str) -> bool {
        self.traits(ty).any(|name| names::is_among(name, traits))
    }

    /// Whether a type may be `FnOnce` by its bounds, and is not known to be more.
    fn may_be_only_once(&self, ty: &str) -> bool {
        !self.has(ty, "Fn FnMut") && !self.traits(ty).all(|name| names::is_among(name, NOT_ONCE))
    }

    fn may_be_copy(&self, ty: &str) -> bool {
        !self.traits(ty).all(|name| names::is_among(name, NOT_COPY))
    }

    /// Checks the types that have bounds from this index on, and forgets those bounds.
    fn check_from(&mut self, first: usize) {
        let suspect = self.bounds[first..].iter().find(|(ty, _)| {
            self.has(ty, "FnOnce") && !self.has(ty, "Fn FnMut") && self.may_be_copy(ty)
        });
        self.refused.extend(suspect.map(|(_, name)| name.span()));
        self.bounds.truncate(first);
    }
}

impl Visit<'_> for Finder {
    fn visit_signature(&mut self, signature: &syn::Signature) {
        let first = self.bounds.len();
        visit::visit_signature(self, signature);
        self.check_from(first);
    }

    fn visit_type_param(&mut self, param: &syn::TypeParam) {
        self.add(&param.ident.to_string(), &param.bounds);
    }

    fn visit_predicate_type(&mut self, predicate: &syn::PredicateType) {
        self.add(&predicate.bounded_ty.to_token_stream().to_string(), &predicate.bounds);
    }

    fn visit_type_impl_trait(&mut self, ty: &syn::TypeImplTrait) {
        self.add(&ty.to_token_stream().to_string(), &ty.bounds);
        visit::visit_type_impl_trait(self, ty);
    }

    fn visit_item_trait(&mut self, item: &syn::ItemTrait) {
        self.add("Self", &item.supertraits);
        visit::visit_item_trait(self, item);
    }

    fn visit_trait_item_type(&mut self, item: &syn::TraitItemType) {
        self.add(&format!("Self :: {}", item.ident), &item.bounds);
    }

    fn visit_block(&mut self, _: &syn::Block) {}
}
