//! Walks code in the order in which its variables come into scope.

use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat};

/// A visitor that keeps track of variables. Its `VisitMut` methods hand their nodes to these.
pub trait Scoping: VisitMut + Sized {
    /// Forgets what `visit` declares.
    fn scoped(&mut self, visit: impl FnOnce(&mut Self));

    fn declare(&mut self, pattern: &Pat);

    fn walk_local(&mut self, declaration: &mut syn::Local) {
        declaration.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        self.declare(&declaration.pat);
    }

    fn walk_arm(&mut self, arm: &mut syn::Arm) {
        self.scoped(|this| {
            this.declare(&arm.pat);
            visit_mut::visit_arm_mut(this, arm);
        });
    }

    fn walk_expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Let(test) => {
                self.visit_expr_mut(&mut test.expr);
                self.declare(&test.pat);
            }
            Expr::ForLoop(looping) => {
                self.visit_expr_mut(&mut looping.expr);
                self.scoped(|this| {
                    this.declare(&looping.pat);
                    this.visit_block_mut(&mut looping.body);
                });
            }
            Expr::If(branch) => {
                self.scoped(|this| {
                    this.visit_expr_mut(&mut branch.cond);
                    this.visit_block_mut(&mut branch.then_branch);
                });
                branch.else_branch.iter_mut().for_each(|(_, last)| self.visit_expr_mut(last));
            }
            Expr::Closure(closure) => self.scoped(|this| {
                closure.inputs.iter().for_each(|input| this.declare(input));
                this.visit_expr_mut(&mut closure.body);
            }),
            Expr::While(_) => self.scoped(|this| visit_mut::visit_expr_mut(this, expr)),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}
