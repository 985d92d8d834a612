//! Branches, loops and exits.

use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Label, Meta, Pat};

use super::{Both, Stage, Translator};
use crate::names::{self, take_attribute};

impl Translator<'_> {
    pub(super) fn control(&mut self, expr: &Expr) -> Both {
        match expr {
            Expr::Block(block) => {
                let Some(label) = &block.label else { return self.block(&block.block) };
                let (id, Both { dead, tree }) = self.labelled(Some(label), false, &block.block);
                Both { dead: quote!(#label #dead), tree: quote!(Expr::Labelled(#id, &#tree)) }
            }
            Expr::Unsafe(block) => self.block(&block.block),
            Expr::If(branch) => self.on_line(branch.if_token.span, |this| this.branch(branch)),
            Expr::Let(test) => {
                let (Both { dead: value, tree: value_tree }, Both { dead, tree }) =
                    (self.expr(&test.expr), self.refutable(&test.pat));
                let keyword = test.let_token;
                Both {
                    dead: quote!(#keyword #dead = (#value)),
                    tree: quote!(Expr::Let(&#tree, &#value_tree)),
                }
            }
            Expr::Match(matching) => {
                self.on_line(matching.match_token.span, |this| this.matching(matching))
            }
            Expr::Loop(looping) => self.on_line(looping.loop_token.span, |this| {
                let label = looping.label.as_ref();
                let (id, Both { dead, tree }) = this.labelled(label, true, &looping.body);
                Both {
                    dead: quote!(#label loop #dead),
                    tree: quote!(Expr::Loop(#id, None, &#tree)),
                }
            }),
            Expr::While(looping) => self.on_line(looping.while_token.span, |this| {
                this.scoped(|this| this.while_loop(looping))
            }),
            Expr::ForLoop(looping) => self
                .on_line(looping.for_token.span, |this| this.scoped(|this| this.for_loop(looping))),
            Expr::Break(exit) => {
                let (label, id) = (&exit.label, self.scopes.label(exit.label.as_ref()));
                let value = exit.expr.as_ref().map(|value| self.expr(value));
                let (dead, tree) =
                    (value.as_ref().map(|value| &value.dead), Both::optional(value.as_ref()));
                Both {
                    dead: quote_spanned!(exit.break_token.span=> break #label #dead),
                    tree: quote!(Expr::Break(#id, #tree)),
                }
            }
            Expr::Continue(exit) => {
                let id = self.scopes.label(exit.label.as_ref());
                Both { dead: quote!(#exit), tree: quote!(Expr::Continue(#id)) }
            }
            Expr::Return(exit) => {
                let value = exit.expr.as_ref().map(|value| self.expr(value));
                let (dead, tree) =
                    (value.as_ref().map(|value| &value.dead), Both::optional(value.as_ref()));
                Both {
                    dead: quote_spanned!(exit.return_token.span=> return #dead),
                    tree: quote!(Expr::Return(#tree)),
                }
            }
            Expr::Try(attempt) => {
                let (Both { dead, tree }, span) =
                    (self.expr(&attempt.expr), attempt.question_token.span);
                let (private, value) =
                    (names::private(span), syn::Ident::new("__cube_value", span));
                let dead = quote_spanned! {span=> (match #private::Try::split(#dead) {
                    ::core::result::Result::Ok(#value) => #value,
                    ::core::result::Result::Err(#value) => return #private::FromResidual::from_residual(#value),
                })};
                Both { dead, tree: quote!(Expr::Try(&#tree)) }
            }
            _ => self.refuse(expr.span(), "this kind of expression cannot be used in a kernel"),
        }
    }

    fn labelled(&mut self, label: Option<&Label>, is_loop: bool, body: &Block) -> (u32, Both) {
        let id = self.scopes.enter_label(label, is_loop);
        let body = self.block(body);
        self.scopes.leave_label();
        (id, body)
    }

    fn branch(&mut self, branch: &syn::ExprIf) -> Both {
        let (Both { dead: condition, tree: test }, Both { dead: then, tree }) =
            self.scoped(|this| (this.expr(&branch.cond), this.block(&branch.then_branch)));
        let otherwise = branch.else_branch.as_ref().map(|(_, otherwise)| self.expr(otherwise));
        let dead_else = otherwise.as_ref().map(|Both { dead, .. }| quote!(else #dead));
        let (keyword, otherwise) = (branch.if_token, Both::optional(otherwise.as_ref()));
        Both {
            dead: quote!(#keyword #condition #then #dead_else),
            tree: quote!(Expr::If(&#test, &#tree, #otherwise)),
        }
    }

    fn matching(&mut self, matching: &syn::ExprMatch) -> Both {
        let Both { dead: scrutinee, tree } = self.expr(&matching.expr);
        let arms = matching.arms.iter().map(|arm| self.scoped(|this| this.arm(arm)));
        let ((arms, arm_trees), keyword) =
            (Both::unzip(arms.collect::<Vec<_>>()), matching.match_token);
        Both {
            dead: quote!(#keyword (#scrutinee) { #(#arms,)* }),
            tree: quote!(Expr::Match(&#tree, &[#(#arm_trees),*])),
        }
    }

    fn arm(&mut self, arm: &syn::Arm) -> Both {
        let (pattern, guard) = match &arm.pat {
            Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
            pattern => (pattern, None),
        };
        let Both { dead: pattern, tree: pattern_tree } = self.refutable(pattern);
        let (guard, guard_tree) = match guard.map(|guard| self.expr(guard)) {
            Some(Both { dead, tree }) => (quote!(if #dead), quote!(Some(#tree))),
            None => (quote!(), quote!(None)),
        };
        let Both { dead, tree } = self.expr(&arm.body);
        Both {
            dead: quote!(#pattern #guard => #dead),
            tree: quote!(Arm(#pattern_tree, #guard_tree, #tree)),
        }
    }

    fn while_loop(&mut self, looping: &syn::ExprWhile) -> Both {
        let (label, keyword) = (looping.label.as_ref(), looping.while_token);
        let id = self.scopes.enter_label(label, true);
        let (Both { dead: condition, tree: test }, Both { dead, tree }) =
            (self.expr(&looping.cond), self.block(&looping.body));
        self.scopes.leave_label();
        Both {
            dead: quote!(#label #keyword #condition #dead),
            tree: quote!(Expr::Loop(#id, Some(&#test), &#tree)),
        }
    }

    fn for_loop(&mut self, looping: &syn::ExprForLoop) -> Both {
        let unroll =
            take_attribute(&mut looping.attrs.clone(), "unroll").map(|unroll| match unroll.meta {
                Meta::Path(_) => Both { dead: quote!(true), tree: quote!(Expr::Bool(true)) },
                _ => match unroll.parse_args() {
                    Ok(condition) => self.expr(&condition),
                    Err(_) => {
                        self.refuse(unroll.span(), "write `#[unroll]` or `#[unroll(condition)]`")
                    }
                },
            });

        let (Both { dead: iterable, tree: iterable_tree }, span) =
            (self.expr(&looping.expr), looping.in_token.span);
        let probe = self.probe(span, "one");
        let (into_iter, next) =
            (self.site(&probe, "iterate", span), self.site(&probe, "advance", span));
        let Both { dead: pattern, tree: pattern_tree } =
            self.irrefutable(&looping.pat, Stage::Unknown);
        let label = looping.label.as_ref();
        let (id, Both { dead, tree }) = self.labelled(label, true, &looping.body);

        let (private, mut iterable) =
            (names::private(span), quote_spanned!(span=> #probe.first(#iterable)));
        let unroll = unroll.map_or(quote!(None), |Both { dead, tree }| {
            iterable = quote!(#private::unroll_if(#dead, #iterable));
            quote!(Some(#tree))
        });
        Both {
            dead: quote!(#label for #pattern in #iterable #dead),
            tree: quote!(Expr::For(&For {
                label: #id,
                pattern: #pattern_tree,
                iterator: Expr::Call(#into_iter, &[#iterable_tree]),
                pull: #next,
                body: #tree,
                unroll: #unroll,
            })),
        }
    }
}
