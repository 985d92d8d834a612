//! Branches, loops and exits.

use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Ident, Label, Meta, Pat};

use super::coerce::{Merge, is_never_reference, tail};
use super::{Both, Stage, Translator};
use crate::names::{self, take_attribute};

impl Translator<'_> {
    pub(super) fn control(&mut self, expr: &Expr) -> Both {
        match expr {
            Expr::Block(block) => {
                let Some(label) = &block.label else { return self.block(&block.block) };
                let is_needless = is_never_reference(expr) || self.is_cast_down(expr);
                let merge = self.merge(is_needless, "ty", label.name.span());
                let (id, Both { dead, tree }) =
                    self.labelled(Some(label), false, merge.as_ref(), &block.block);
                let tree = Merge::branch(merge.as_ref(), tree);
                Both {
                    dead: Merge::whole(merge.as_ref(), quote!(#label #dead)),
                    tree: quote!(Expr::Labelled(#id, &#tree)),
                }
            }
            Expr::Unsafe(block) => {
                let outer = std::mem::replace(&mut self.is_unsafe, true);
                let both = self.block(&block.block);
                self.is_unsafe = outer;
                both
            }
            Expr::If(branch) => self.on_line(branch.if_token.span, |this| {
                let merge = this.merge(is_never_reference(expr), "ty", branch.if_token.span);
                let Both { dead, tree } = this.branch(branch, merge.as_ref());
                Both { dead: Merge::whole(merge.as_ref(), dead), tree }
            }),
            Expr::Let(test) => {
                let value = self.uncoerced(&test.expr);
                let Both { dead: value, tree: value_tree } = self.matched(value, &[&test.pat]);
                let (Both { dead, tree }, keyword) = (self.refutable(&test.pat), test.let_token);
                Both {
                    dead: quote!(#keyword #dead = #value),
                    tree: quote!(Expr::Let(&#tree, &#value_tree)),
                }
            }
            Expr::Match(matching) => self.on_line(matching.match_token.span, |this| {
                let merge = this.merge(is_never_reference(expr), "ty", matching.match_token.span);
                this.matching(matching, merge.as_ref())
            }),
            Expr::Loop(looping) => self.on_line(looping.loop_token.span, |this| {
                let (label, merge) =
                    (looping.label.as_ref(), this.merge(false, "ty", looping.loop_token.span));
                let (id, Both { dead, tree }) =
                    this.labelled(label, true, merge.as_ref(), &looping.body);
                Both {
                    dead: Merge::whole(merge.as_ref(), quote!(#label loop #dead)),
                    tree: quote!(Expr::Loop(#id, None, &#tree)),
                }
            }),
            Expr::While(looping) => self.on_line(looping.while_token.span, |this| {
                this.scoped(|this| this.while_loop(looping))
            }),
            Expr::ForLoop(looping) => self
                .on_line(looping.for_token.span, |this| this.scoped(|this| this.for_loop(looping))),
            Expr::Break(exit) => {
                let (label, (id, site)) = (&exit.label, self.scopes.label(exit.label.as_ref()));
                let mut value = exit.expr.as_ref().map(|value| self.expr(value));
                if let Some(Both { tree, .. }) = &mut value {
                    *tree = quote!(Expr::Coerce(&#tree, #site));
                }
                let (dead, tree) =
                    (value.as_ref().map(|value| &value.dead), Both::optional(value.as_ref()));
                Both {
                    dead: quote_spanned!(exit.break_token.span=> break #label #dead),
                    tree: quote!(Expr::Break(#id, #tree)),
                }
            }
            Expr::Continue(exit) => {
                let (id, _) = self.scopes.label(exit.label.as_ref());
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
                let (probe, result) = (
                    self.probe(span, "one"),
                    Ident::new(&self.result.to_string(), self.result.span().located_at(span)),
                );
                let site = self.add_site(quote_spanned!(span=> #probe.attempt(#result)));
                Both {
                    dead: quote_spanned!(span=> #probe.first(#dead)?),
                    tree: quote!(Expr::Try(&#tree, #site)),
                }
            }
            _ => self.misplaced(expr.span()),
        }
    }

    fn labelled(
        &mut self,
        label: Option<&Label>,
        is_loop: bool,
        merge: Option<&Merge>,
        body: &Block,
    ) -> (u32, Both) {
        let id = self.scopes.enter_label(label, is_loop, merge.map(|merge| merge.site));
        let body = self.block(body);
        self.scopes.leave_label();
        (id, body)
    }

    fn branch(&mut self, branch: &syn::ExprIf, merge: Option<&Merge>) -> Both {
        let last = branch.else_branch.as_ref().map(|(_, otherwise)| &**otherwise);
        tail(&branch.then_branch)
            .into_iter()
            .chain(last)
            .for_each(|value| self.mark_merging(value));
        let (Both { dead: condition, tree: test }, Both { dead: then, tree }) =
            self.scoped(|this| (this.expr(&branch.cond), this.block(&branch.then_branch)));
        let otherwise = branch.else_branch.as_ref().map(|(_, otherwise)| {
            let Both { dead, tree } = match &**otherwise {
                Expr::If(next) => self.on_line(next.if_token.span, |this| this.branch(next, merge)),
                block => self.expr(block),
            };
            Both { dead, tree: Merge::branch(merge, tree) }
        });
        let dead_else = otherwise.as_ref().map(|Both { dead, .. }| quote!(else #dead));
        let (keyword, otherwise) = (branch.if_token, Both::optional(otherwise.as_ref()));
        let tree = Merge::branch(merge, tree);
        Both {
            dead: quote!(#keyword #condition #then #dead_else),
            tree: quote!(Expr::If(&#test, &#tree, #otherwise)),
        }
    }

    fn matching(&mut self, matching: &syn::ExprMatch, merge: Option<&Merge>) -> Both {
        let (value, patterns) =
            (self.uncoerced(&matching.expr), matching.arms.iter().map(|arm| &arm.pat));
        let Both { dead: scrutinee, tree } = self.matched(value, &Vec::from_iter(patterns));
        let arms = matching.arms.iter().map(|arm| self.scoped(|this| this.arm(arm, merge)));
        let ((arms, arm_trees), keyword) =
            (Both::unzip(arms.collect::<Vec<_>>()), matching.match_token);
        Both {
            dead: Merge::whole(merge, quote!(#keyword #scrutinee { #(#arms,)* })),
            tree: quote!(Expr::Match(&#tree, &[#(#arm_trees),*])),
        }
    }

    fn arm(&mut self, arm: &syn::Arm, merge: Option<&Merge>) -> Both {
        let (pattern, guard) = match &arm.pat {
            Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
            pattern => (pattern, None),
        };
        let Both { dead: pattern, tree: pattern_tree } = self.refutable(pattern);
        let (guard, guard_tree) = match guard.map(|guard| self.expr(guard)) {
            Some(Both { dead, tree }) => (quote!(if #dead), quote!(Some(#tree))),
            None => (quote!(), quote!(None)),
        };
        self.mark_merging(&arm.body);
        let Both { dead, tree } = self.expr(&arm.body);
        let tree = Merge::branch(merge, tree);
        Both {
            dead: quote!(#pattern #guard => #dead),
            tree: quote!(Arm(#pattern_tree, #guard_tree, #tree)),
        }
    }

    fn while_loop(&mut self, looping: &syn::ExprWhile) -> Both {
        let (label, keyword) = (looping.label.as_ref(), looping.while_token);
        let id = self.scopes.enter_label(label, true, None);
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
                    Err(_) => self.misplaced(unroll.span()),
                },
            });

        let (Both { dead: iterable, tree: iterable_tree }, span) =
            (self.expr(&looping.expr), looping.in_token.span);
        let probe = self.probe(span, "one");
        let (into_iter, next) =
            (self.site(&probe, "iterate", span), self.site(&probe, "advance", span));
        let (Both { dead: pattern, tree: pattern_tree }, checks) =
            self.parameter(&looping.pat, Stage::Unknown);
        let label = looping.label.as_ref();
        let (id, Both { dead, tree }) = self.labelled(label, true, None, &looping.body);

        let (private, mut iterable) =
            (names::private(span), quote_spanned!(span=> #probe.first(#iterable)));
        let unroll = unroll.map_or(quote!(None), |Both { dead, tree }| {
            iterable = quote!(#private::unroll_if(#dead, #iterable));
            quote!(Some(#tree))
        });
        Both {
            dead: quote!(#label for #pattern in #iterable { #checks #dead }),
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
