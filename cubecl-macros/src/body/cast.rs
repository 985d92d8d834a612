//! Casts, and the literals that take their type from one.

use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprCast, Lit, Stmt, UnOp};

use super::coerce::tail;
use super::{Both, Translator};
use crate::macros::{self, Call};
use crate::names::{self, ungrouped};

/// rustc hands the type of a cast down through `-`, `!` and blocks. This lists the expressions on
/// that way, if it ends at a literal without a suffix.
fn way_to_literal(expr: &Expr) -> Option<Vec<&Expr>> {
    let expr = ungrouped(expr);
    let inner = match expr {
        Expr::Lit(literal) => {
            return crate::validate::is_open(&literal.lit).then(|| vec![expr]);
        }
        Expr::Unary(unary) if !matches!(unary.op, UnOp::Deref(_)) => &*unary.expr,
        Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            tail(block)?
        }
        _ => return None,
    };
    way_to_literal(inner).map(|way| [vec![expr], way].concat())
}

/// Whether that way leads into host code, to a literal that the type makes a difference to.
fn hosts_literal(expr: &Expr, is_hosted: bool) -> bool {
    let in_last = |statements: &[Stmt], is_hosted| match statements.last() {
        Some(Stmt::Expr(tail, None)) => hosts_literal(tail, is_hosted),
        Some(Stmt::Macro(syn::StmtMacro { mac, semi_token: None, .. })) => {
            hosts_literal(&syn::parse_quote!(#mac), is_hosted)
        }
        _ => false,
    };
    match ungrouped(expr) {
        Expr::Lit(syn::ExprLit { lit, .. }) if is_hosted && lit.suffix().is_empty() => match lit {
            Lit::Int(int) => int.base10_parse::<i32>().is_err(),
            Lit::Float(float) => {
                float.base10_parse::<f64>().ok().map(|double| double as f32)
                    != float.base10_parse().ok()
            }
            _ => false,
        },
        Expr::Unary(unary) => hosts_literal(&unary.expr, is_hosted),
        // Even a small literal then types the values of the block's `break`s.
        Expr::Block(block)
            if is_hosted && block.label.is_some() && way_to_literal(expr).is_some() =>
        {
            true
        }
        Expr::Block(block) => in_last(&block.block.stmts, is_hosted),
        Expr::Unsafe(block) => in_last(&block.block.stmts, is_hosted),
        Expr::Const(block) => in_last(&block.block.stmts, true),
        // What another macro gives is unseen.
        Expr::Macro(call) if is_hosted => {
            !names::is_among(&names::last(&call.mac.path), macros::LITERALS)
                && !names::is_among(&names::last(&call.mac.path), macros::TAKING_VALUES)
        }
        Expr::Macro(call) => {
            matches!(Call::parse(&call.mac), Ok(Call::Comptime(code)) if in_last(&code, true))
        }
        _ => false,
    }
}

impl Translator<'_> {
    pub(super) fn cast(&mut self, cast: &ExprCast) -> Both {
        if hosts_literal(&cast.expr, false) {
            let message = "give this literal a suffix, as in `1u64` or `0.1f32`; bind a macro's \
                           result with `let` and a type";
            self.errors.add(cast.expr.span(), message);
        }
        let (ty, keyword) = (&cast.ty, cast.as_token);
        let probe = self.probe(keyword.span, "one");
        let is_char = names::type_name(ty).is_some_and(|name| name == "char");
        let site = self.site(&probe, if is_char { "character" } else { "scalar" }, ty.span());
        let outer = self.cast_down.len();
        self.cast_down
            .extend(way_to_literal(&cast.expr).into_iter().flatten().map(std::ptr::from_ref));
        let Both { dead, tree } = self.expr(&cast.expr);
        self.cast_down.truncate(outer);
        Both {
            dead: quote_spanned!(keyword.span=> #probe.first((#dead) #keyword #ty)),
            tree: quote!(Expr::Cast(&#tree, #site)),
        }
    }

    /// Whether a cast hands its type down to this expression. A call around it would stop that.
    pub(super) fn is_cast_down(&self, expr: &Expr) -> bool {
        self.cast_down.contains(&std::ptr::from_ref(expr))
    }
}
