//! Calls of closures and of functions in variables. `cubecl_core::lower::probe::calling` explains
//! what rustc is asked about them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprCall, Ident};

use super::coerce::parts;
use super::path::variable_name;
use super::scope::Closures;
use super::{Both, Translator};
use crate::names::{self, Position, position, ungrouped};

/// The question of how one call is made. Both copies ask it.
#[derive(Clone)]
pub(super) struct Question {
    pub position: Position,
    arguments: usize,
    /// A constant expression for whether the callee is in a mutable place.
    may_change: TokenStream,
}

impl Question {
    /// A callee that also gives its type to a probe.
    pub fn probed(callee: &impl ToTokens, probe: &Ident) -> TokenStream {
        quote_spanned!(probe.span()=> ({ #probe.first_ref(&(#callee)); #probe.value() }))
    }

    /// An expression for the `Calling`.
    pub fn answer(&self, probe: &Ident) -> TokenStream {
        let (Self { arguments, may_change, .. }, span) = (self, probe.span());
        let private = names::private(Span::call_site());
        let callee = quote_spanned!(span=> #probe.called::<#arguments, #may_change>());
        quote!(({ use #private::calling::*; (&&&&#callee).cube_calling() }))
    }
}

pub(super) fn closures_in(value: &Expr) -> Closures {
    let are_move = Vec::from_iter(parts(value).into_iter().filter_map(|part| match part {
        Expr::Closure(closure) => Some(closure.capture.is_some()),
        _ => None,
    }));
    match ungrouped(value) {
        Expr::Closure(_) => Closures::Itself,
        _ if are_move.is_empty() || are_move.contains(&true) => Closures::Unseen,
        _ => Closures::BorrowingParts,
    }
}

/// The variable that a place is a part of.
fn root(place: &Expr) -> Option<Ident> {
    match ungrouped(place) {
        Expr::Path(path) => variable_name(path),
        Expr::Field(field) => root(&field.base),
        Expr::Index(element) => root(&element.expr),
        _ => None,
    }
}

impl Translator<'_> {
    pub(super) fn value_call(&mut self, callee: Both, call: &ExprCall, number: usize) -> Both {
        let (Both { mut dead, tree }, span) = (callee, call.paren_token.span.open());
        let (variable, private) = (root(&call.func), names::private(span));
        let calling = match variable.as_ref().map(|name| (name, self.scopes.closures(name))) {
            // Std calls an `FnOnce` once, so no copy can show.
            _ if !self.is_confirmed => None,
            Some((name, Closures::Itself)) => {
                let is_mutable = self.scopes.is_mutable(name);
                Some(quote!(#private::calling::Calling::unbounded(const #is_mutable)))
            }
            Some((_, Closures::BorrowingParts)) => {
                Some(quote!(#private::calling::Calling::Unasked))
            }
            _ => {
                self.limit_arguments("closure", call.args.len(), span);
                let (question, probe) = (self.question(call, variable), self.probe(span, "one"));
                let answer = question.answer(&probe);
                self.sources.add_call(number, question, &probe);
                dead = Question::probed(&dead, &probe);
                Some(answer)
            }
        };
        let site = calling.map_or(quote!(None), |calling| {
            let site = self.add_site(quote!(#calling.site()));
            quote!(Some(#site))
        });
        let (args, trees) = self.arguments(&call.args, true);
        Both {
            dead: quote_spanned!(call.paren_token.span=> (#dead)(#(#args),*)),
            tree: quote!(Expr::CallValue(#site, &#tree, &[#(#trees),*])),
        }
    }

    fn question(&self, call: &ExprCall, variable: Option<Ident>) -> Question {
        let may_change = match (variable, ungrouped(&call.func)) {
            (Some(name), Expr::Path(_)) => self.scopes.is_mutable(&name),
            (_, Expr::Field(_) | Expr::Index(_) | Expr::Unary(_)) => quote!(true),
            // A temporary is not seen again.
            _ => quote!(false),
        };
        let position = position(call.paren_token.span.open());
        Question { position, arguments: call.args.len(), may_change }
    }
}
