//! Calls of closures and of functions in variables. `cubecl_core::lower::probe::calling` explains
//! what rustc is asked about them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprCall, Ident};

use super::path::variable_name;
use super::plain::{Position, position};
use super::scope::Mutability;
use super::{Both, Translator};
use crate::names::{self, ungrouped};

/// The question of how one call is made. Both copies ask it.
#[derive(Clone)]
pub(super) struct Question {
    pub position: Position,
    arguments: usize,
    mutability: TokenStream,
}

impl Question {
    /// A callee that also gives its type to a probe.
    pub fn probed(callee: &impl ToTokens, probe: &Ident) -> TokenStream {
        quote_spanned!(probe.span()=> ({ #probe.first_ref(&(#callee)); #probe.value() }))
    }

    /// An expression for the `Calling`.
    pub fn answer(&self, probe: &Ident) -> TokenStream {
        let (Self { arguments, mutability, .. }, span) = (self, probe.span());
        let private = names::private(Span::call_site());
        let callee = quote_spanned!(span=> #probe.called::<#arguments, #mutability>());
        quote!(({ use #private::calling::*; (&&#callee).cube_calling() }))
    }
}

impl Translator<'_> {
    pub(super) fn value_call(&mut self, callee: Both, call: &ExprCall) -> Both {
        let (Both { mut dead, tree }, span) = (callee, call.paren_token.span.open());
        let mut site = quote!(None);
        if let Some(question) = self.question(call) {
            self.limit_arguments("closure", call.args.len(), span);
            let probe = self.probe(span, "one");
            let answer = question.answer(&probe);
            self.sources.add_call(question, &probe);
            let id = self.add_site(quote!(#answer.site()));
            (dead, site) = (Question::probed(&dead, &probe), quote!(Some(#id)));
        }
        let (args, trees) = self.arguments(&call.args, true);
        Both {
            dead: quote_spanned!(call.paren_token.span=> (#dead)(#(#args),*)),
            tree: quote!(Expr::CallValue(#site, &#tree, &[#(#trees),*])),
        }
    }

    /// There is none where no copy can show: std calls an `FnOnce` once, and a closure that no bound
    /// has seen is either `FnMut` or not `Copy`.
    fn question(&self, call: &ExprCall) -> Option<Question> {
        let mutability = match ungrouped(&call.func) {
            Expr::Path(path) => {
                let name = variable_name(path).filter(|name| !self.scopes.is_free_closure(name))?;
                self.scopes.mutability(&name)
            }
            Expr::Field(_) | Expr::Index(_) | Expr::Unary(_) => {
                (Mutability::Mutable as u8).into_token_stream()
            }
            // A temporary is not seen again.
            _ => (Mutability::Immutable as u8).into_token_stream(),
        };
        let (position, arguments) = (position(call.paren_token.span.open()), call.args.len());
        self.is_confirmed.then_some(Question { position, arguments, mutability })
    }
}
