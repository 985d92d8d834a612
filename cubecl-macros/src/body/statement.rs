//! Blocks and their statements, macros among them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Macro, Pat, Stmt, Type};

use super::calling::closures_in;
use super::pattern::any_inside;
use super::scope::Closures;
use super::{Both, Stage, Translator};
use crate::macros::{self, Call, Message};
use crate::{format, names};

impl Translator<'_> {
    pub(super) fn block(&mut self, block: &Block) -> Both {
        let outer = std::mem::take(&mut self.preamble);
        let (mut dead, mut statements, mut tail) = (Vec::new(), Vec::new(), None);
        self.scopes.enter_block(block);
        self.scoped(|this| {
            for (index, statement) in block.stmts.iter().enumerate() {
                let (both, semicolon) = match statement {
                    Stmt::Item(item) => {
                        dead.push(this.item(item));
                        continue;
                    }
                    Stmt::Expr(Expr::Verbatim(_), _) => continue,
                    Stmt::Local(local) => (this.declaration(local), true),
                    Stmt::Expr(expr, semicolon) => (this.expr(expr), semicolon.is_some()),
                    Stmt::Macro(call) => (this.macro_call(&call.mac), call.semi_token.is_some()),
                };
                let (code, is_tail) = (&both.dead, !semicolon && index + 1 == block.stmts.len());
                dead.push(if is_tail { quote!(#code) } else { quote!(#code;) });
                if is_tail { tail = Some(both) } else { statements.push(both.tree) }
            }
        });
        self.scopes.leave_block();
        let (preamble, tail) =
            (std::mem::replace(&mut self.preamble, outer), Both::optional(tail.as_ref()));
        Both {
            dead: quote_spanned!(block.brace_token.span=> { #(#preamble)* #(#dead)* }),
            // Even with only a tail it is a node of its own: `{ x }` is a value, and `x` a place.
            tree: quote!(Expr::Block(&[#(#statements),*], #tail)),
        }
    }

    fn declaration(&mut self, declaration: &syn::Local) -> Both {
        let (pattern, init) = (&declaration.pat, declaration.init.as_ref());
        let is_comptime = init.is_some_and(|init| macros::is_comptime(&init.expr));
        let diverge = init.and_then(|init| init.diverge.as_ref());
        let (closures, is_mutable) = match (pattern, init) {
            (Pat::Ident(name @ syn::PatIdent { by_ref: None, subpat: None, .. }), Some(init)) => {
                (Some(closures_in(&init.expr)), name.mutability.is_some())
            }
            _ => (None, false),
        };
        self.declares_mutable_closure = closures == Some(Closures::Itself) && is_mutable;
        self.on_line(declaration.let_token.span, |this| {
            let init = init.map(|init| this.initialiser(&init.expr, pattern, diverge.is_some()));
            let otherwise = diverge.map(|(_, otherwise)| this.expr(otherwise));
            let Both { dead: pattern, tree } = match otherwise {
                Some(_) => this.refutable(pattern),
                None => this.irrefutable(
                    pattern,
                    if is_comptime { Stage::Comptime } else { Stage::Unknown },
                ),
            };
            if let Some(closures) = closures {
                this.scopes.note_closures_of_newest(closures);
            }
            let dead_init = init.as_ref().map(|Both { dead, .. }| quote!(= (#dead)));
            let dead_else = otherwise.as_ref().map(|Both { dead, .. }| quote!(else #dead));
            let (init, otherwise) =
                (Both::optional(init.as_ref()), Both::optional(otherwise.as_ref()));
            Both {
                dead: quote!(let #pattern #dead_init #dead_else),
                tree: quote!(Expr::Declare(&#tree, #init, #otherwise)),
            }
        })
    }

    fn initialiser(&mut self, init: &Expr, pattern: &Pat, is_refutable: bool) -> Both {
        let has_variants = is_refutable
            || any_inside(pattern, &|inner| match inner {
                Pat::TupleStruct(tuple) => names::is_among(&names::last(&tuple.path), "Ok Err"),
                _ => matches!(inner, Pat::Or(_)),
            });
        // rustc does not coerce what a pattern borrows from.
        let borrows = any_inside(
            pattern,
            &|inner| matches!(inner, Pat::Ident(name) if name.by_ref.is_some()),
        );
        let mut value = match pattern {
            Pat::Type(typed) if borrows || matches!(*typed.ty, Type::Tuple(_) | Type::Array(_)) => {
                self.expr(init)
            }
            Pat::Type(_) => self.coerced(init),
            _ => self.uncoerced(init),
        };
        if !has_variants {
            return value;
        }
        value.dead = super::plain::as_declared(&value.dead, pattern);
        match is_refutable {
            true => self.matched(value, &[pattern]),
            false => self.scrutinee(value, &[pattern], false),
        }
    }

    pub(super) fn macro_call(&mut self, call: &Macro) -> Both {
        let span = names::last(&call.path).span();
        let private = names::private(Span::call_site());
        self.on_line(span, |this| {
            let Both { dead, tree } = match Call::parse(call) {
                // Whichever macro this is, rustc expands it.
                Ok(Call::Constant) => return this.constant(&syn::parse_quote!(#call), span),
                Ok(Call::Comptime(statements)) => this.comptime(statements, span),
                Ok(Call::Terminate) => {
                    Both { dead: quote!(#private::diverge()), tree: quote!(Expr::Terminate) }
                }
                Ok(Call::Panic(message)) => {
                    let Both { dead, tree } = this.message("Panic", &message);
                    Both { dead: quote!(({ #dead; #private::diverge() })), tree }
                }
                Ok(Call::Print(message)) => this.message("Print", &message),
                Ok(Call::Expr(expr)) => this.expr(&expr),
                Err(_) => this.misplaced(call.span()),
            };
            match this
                .is_confirmed
                .then(|| macros::confirmation(call))
                .filter(|item| !item.is_empty())
            {
                Some(confirmation) => Both { dead: quote!(({ #confirmation #dead })), tree },
                None => Both { dead, tree },
            }
        })
    }

    fn message(&mut self, node: &str, Message { pieces, args, bounds }: &Message) -> Both {
        let ((dead, trees), node) = (self.exprs(args), format_ident!("{node}"));
        let dead = shown(&dead, if self.is_confirmed { bounds } else { &[] });
        Both {
            dead: quote!(({ #dead })),
            tree: quote!(Expr::#node(&[#(#pieces),*], &[#(Expr::Borrow(&#trees, false)),*])),
        }
    }
}

/// Statements that borrow a message's arguments. Their traits steer inference as on the host.
pub(super) fn shown(args: &[impl ToTokens], bounds: &[format::Bound]) -> TokenStream {
    let shown = names::local("shown");
    let each = args.iter().enumerate().map(|(index, arg)| {
        let own = bounds.iter().filter(|(argument, _)| *argument == index);
        let traits = own.map(|(_, name)| format_ident!("{name}"));
        quote! {
            let #shown = &(#arg);
            #(let _ = ::core::fmt::#traits::fmt(#shown, ::cubecl::__private::never());)*
        }
    });
    each.collect()
}
