//! Closures.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr, ExprClosure, Pat};

use super::coerce::tail;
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
        let mut captured = self.scopes.mentioned_since(mentions);
        let captures_nothing = captured.is_empty();
        captured.retain(|variable| variable.is_mutable && !is_move && self.is_confirmed);
        let captured = Vec::from_iter(captured.iter().map(|it| (it.name.clone(), it.slot)));
        let (asked, types): (TokenStream, Vec<_>) = captured
            .into_iter()
            .map(|(name, slot)| {
                let probe = self.probe(span, "one");
                let site = self.site(&probe, "ty", span);
                (quote!(#probe.first_ref(&#name);), quote!((#slot, #site)))
            })
            .unzip();
        // The `loop` keeps the borrow checker out of this body too.
        let dead = quote_spanned!(span=> #capture |#(#params),*| #output { loop {} #asked return #probe.value(); #dead });
        // The size of a closure with the same span tells its edition.
        let pair = local("pair");
        let captures_fields = match captures_nothing || !self.is_confirmed {
            true => quote!(true),
            false => quote_spanned! {span=> const {
                let #pair = (true, true);
                ::core::mem::size_of_val(&move || #pair.0) == 1
            }},
        };
        let may_be_pointer = may_merge && captures_nothing;
        self.merged.extend(may_be_pointer.then(|| super::plain::position(span)));
        Both {
            dead: if may_be_pointer { without_probes(closure, &dead) } else { dead },
            tree: quote!(Expr::Closure(&Closure {
                params: &[#(#param_trees),*],
                body: #tree,
                result: #result,
                is_move: #is_move,
                captures_fields: #captures_fields,
                first_slot: #first_slot,
                mutable_types: &[#(#types),*],
            })),
        }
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
