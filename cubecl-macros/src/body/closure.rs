//! Closures.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr, ExprClosure, Pat};

use super::coerce::tail;
use super::scope::Variable;
use super::{Both, Stage, Translator};
use crate::names::{self, local, ungrouped};

impl Translator<'_> {
    /// Notes that the value of an expression may meet another function, as branches and elements do.
    pub(super) fn mark_merging(&mut self, expr: &Expr) {
        match ungrouped(expr) {
            Expr::Block(block) => {
                tail(&block.block).into_iter().for_each(|tail| self.mark_merging(tail))
            }
            closure @ Expr::Closure(_) => self.merging.push(closure),
            _ => {}
        }
    }

    pub(super) fn may_merge(&mut self, closure: &Expr) -> bool {
        let position = self.merging.iter().position(|&marked| std::ptr::eq(marked, closure));
        position.map(|position| self.merging.swap_remove(position)).is_some()
    }

    pub(super) fn closure(&mut self, closure: &ExprClosure, may_merge: bool) -> Both {
        let (span, first_slot) = (closure.inputs_begin.span, self.scopes.slots());
        let probe = self.probe(span, "one");
        let (result, outer) =
            (self.site(&probe, "ty", span), std::mem::replace(&mut self.result, probe.clone()));
        let mentions = self.scopes.mention_count();
        let is_declared = std::mem::take(&mut self.declares_mutable_closure);
        let ((params, param_trees), Both { dead, tree }) = self.scoped(|this| {
            let params = closure.inputs.iter().map(|param| this.parameter(param, Stage::Unknown));
            let (params, checks): (Vec<_>, TokenStream) = params.unzip();
            // A closure is inlined elsewhere, so its tree must say which line it is on.
            let (params, line) = (Both::unzip(params), this.line);
            let Both { dead, tree } = this.expr(&closure.body);
            (params, Both { dead: quote!(#checks #dead), tree: quote!(Expr::At(#line, &#tree)) })
        });
        self.result = outer;
        let (capture, output, is_move) =
            (&closure.capture, &closure.output, closure.capture.is_some());
        let captured = self.scopes.mentioned_since(mentions);
        let captures_nothing = captured.is_empty();
        let may_show =
            |variable: &&Variable| if is_move { is_declared } else { variable.is_mutable };
        let asked = Vec::from_iter(captured.into_iter().filter(may_show).cloned());
        let (asked, types) = self.variable_types(if self.is_confirmed { &asked } else { &[] });
        // In a `move` closure the questions would capture whole variables. It expects no type here.
        let (before, inside) = if is_move { (Some(asked), None) } else { (None, Some(asked)) };
        // The `loop` keeps the borrow checker out of this body too.
        let mut dead = quote_spanned!(span=> #capture |#(#params),*| #output { loop {} #inside return #probe.value(); #dead });
        if !types.is_empty() && is_move {
            dead = quote!(({ #before #dead }));
        }
        // The size of a closure with the same span tells its edition.
        let pair = names::local_at("pair", span);
        let captures_fields = match captures_nothing || !self.is_confirmed {
            true => quote!(true),
            false => quote_spanned! {span=> const {
                let #pair = (true, true);
                ::core::mem::size_of_val(&move || #pair.0) == 1
            }},
        };
        let may_be_pointer = may_merge && captures_nothing;
        self.merged.extend(may_be_pointer.then(|| names::position(span)));
        Both {
            dead: if may_be_pointer { without_probes(closure, &dead) } else { dead },
            tree: quote!(Expr::Closure(&Closure {
                params: &[#(#param_trees),*],
                body: #tree,
                result: #result,
                is_move: #is_move,
                captures_fields: #captures_fields,
                first_slot: #first_slot,
                variable_types: &[#(#types),*],
            })),
        }
    }

    /// Dead statements that probe some variables, and each one's slot with the site of its type.
    fn variable_types(&mut self, variables: &[Variable]) -> (TokenStream, Vec<TokenStream>) {
        let each = variables.iter().map(|Variable { name, slot, .. }| {
            let probe = self.probe(name.span(), "one");
            let site = self.site(&probe, "ty", name.span());
            (quote!(#probe.first_ref(&#name);), quote!((#slot, #site)))
        });
        each.unzip()
    }
}

/// A closure with the signature of a dead one. That captures probes, and rustc turns only closures
/// that capture nothing into function pointers.
pub(super) fn without_probes(closure: &ExprClosure, dead: &TokenStream) -> TokenStream {
    let params = closure.inputs.iter().map(|param| match param {
        Pat::Type(syn::PatType { ty, .. }) => quote!(_: #ty),
        _ => quote!(_),
    });
    let args =
        Vec::from_iter((0..closure.inputs.len()).map(|index| local(&format!("argument_{index}"))));
    let (span, output) = (closure.inputs_begin.span, &closure.output);
    let (private, real, empty) = (names::private(span), local("real"), local("empty"));
    quote_spanned! {span=> ({
        let (#real, #empty) = (#dead, |#(#params),*| #output { #private::never() });
        #(let #args = #private::never();)*
        [#real(#(#args),*), #empty(#(#args),*)];
        #empty
    })}
}
