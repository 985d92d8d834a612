//! The places where rustc may coerce a value, and the probes that learn what to.
//!
//! A deref coercion reads a reference there and then, so the lowering must do it at the same place.
//! Arguments of functions and results get their types from the callee, and need no probe here.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, Ident, Lit, Stmt};

use super::{Both, Translator};
use crate::names::{self, Case, ungrouped};

/// The probe for the type that the branches of an expression, or its elements, are coerced to.
pub(super) struct Merge {
    probe: Ident,
    pub site: u32,
}

impl Merge {
    pub fn branch(merge: Option<&Self>, tree: TokenStream) -> TokenStream {
        match merge {
            Some(Self { site, .. }) => quote!(Expr::Coerce(&#tree, Some(#site))),
            None => tree,
        }
    }

    pub fn whole(merge: Option<&Self>, dead: TokenStream) -> TokenStream {
        match merge {
            Some(Self { probe, .. }) => quote_spanned!(probe.span()=> #probe.first(#dead)),
            None => dead,
        }
    }
}

impl Translator<'_> {
    /// A [`Merge`], unless the syntax shows that there are no references to coerce.
    pub(super) fn merge(&mut self, is_needless: bool, question: &str, span: Span) -> Option<Merge> {
        let probe = (!is_needless).then(|| self.probe(span, "one"))?;
        Some(Merge { site: self.site(&probe, question, span), probe })
    }

    /// An expression at a place where it is coerced to the type that is expected there.
    pub(super) fn coerced(&mut self, expr: &Expr) -> Both {
        let Both { dead, tree } = self.expr(expr);
        let has_own_probe = matches!(ungrouped(expr), Expr::If(_) | Expr::Match(_) | Expr::Loop(_));
        let merge = self.merge(has_own_probe || is_never_reference(expr), "ty", expr.span());
        Both { dead: Merge::whole(merge.as_ref(), dead), tree: Merge::branch(merge.as_ref(), tree) }
    }

    /// The arguments of a call, each a source if it may be coerced. The lowering coerces those of a
    /// function or method to the callee's parameters, and `is_coerced` says that this is neither.
    pub(super) fn arguments<'e>(
        &mut self,
        args: impl IntoIterator<Item = &'e Expr>,
        is_coerced: bool,
    ) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let each = args.into_iter().map(|argument| {
            let both = if is_coerced { self.coerced(argument) } else { self.expr(argument) };
            self.confirmed(argument, both)
        });
        Both::unzip(Vec::from_iter(each))
    }

    /// Makes an expression a source if it, or a part of it, may be coerced.
    pub(super) fn confirmed(&mut self, expr: &Expr, mut both: Both) -> Both {
        if self.is_confirmed && may_be_coerced(expr) {
            let (span, dead) = (expr.span(), &both.dead);
            let probe = self.probe(span, "one");
            self.source(span, &probe);
            both.dead = quote_spanned!(span=> #probe.first(#dead));
        }
        both
    }

    /// The fields of a tuple or a struct. If one holds a closure, the whole cannot be a source, so
    /// each of the others is.
    pub(super) fn fields(
        &mut self,
        fields: &[&Expr],
        translate: fn(&mut Self, &Expr) -> Both,
    ) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let are_sources = fields.iter().any(|field| holds_closure(field));
        Both::unzip(Vec::from_iter(fields.iter().map(|field| {
            let both = translate(self, field);
            if are_sources { self.confirmed(field, both) } else { both }
        })))
    }

    /// An expression of which no type is expected, so that the fields of a tuple are not coerced.
    pub(super) fn uncoerced(&mut self, expr: &Expr) -> Both {
        match ungrouped(expr) {
            Expr::Tuple(tuple) => self.tuple(tuple, Self::uncoerced),
            _ => {
                self.mark_merging(expr);
                self.expr(expr)
            }
        }
    }
}

/// The expression that gives a block its value.
pub(super) fn tail(block: &Block) -> Option<&Expr> {
    match block.stmts.last()? {
        Stmt::Expr(tail, None) => Some(tail),
        _ => None,
    }
}

pub(super) fn block_is_never_reference(block: &Block) -> bool {
    block.stmts.is_empty() || tail(block).is_some_and(is_never_reference)
}

/// The values that an expression puts together, each of which is coerced by itself.
pub(super) fn parts(expr: &Expr) -> Vec<&Expr> {
    match ungrouped(expr) {
        Expr::Array(array) => array.elems.iter().flat_map(parts).collect(),
        Expr::Tuple(tuple) => tuple.elems.iter().flat_map(parts).collect(),
        Expr::Struct(value) => value.fields.iter().flat_map(|it| parts(&it.expr)).collect(),
        Expr::Repeat(repeat) => parts(&repeat.expr),
        Expr::Reference(borrow) => [vec![expr], parts(&borrow.expr)].concat(),
        other => vec![other],
    }
}

pub(super) fn holds_closure(expr: &Expr) -> bool {
    parts(expr).iter().any(|part| matches!(part, Expr::Closure(_)))
}

/// Whether an expression or a part of it may be a reference. One that holds a closure does not count,
/// since a probe around it would hide the signature that the closure is expected to have.
pub(super) fn may_be_coerced(expr: &Expr) -> bool {
    !holds_closure(expr) && !parts(expr).into_iter().all(is_never_reference)
}

/// Whether the syntax shows that an expression has a type, and that this is no reference. What
/// never gives a value, such as `return`, fits any type.
pub(super) fn is_never_reference(expr: &Expr) -> bool {
    let is_constructor = |expr: &Expr| {
        matches!(ungrouped(expr), Expr::Path(path) if names::case(&names::last(&path.path)) == Case::Camel
            && path.path.get_ident().is_none_or(|name| names::is_among(name, "Some None Ok Err Self")))
    };
    match ungrouped(expr) {
        Expr::Array(_)
        | Expr::Assign(_)
        | Expr::Cast(_)
        | Expr::Closure(_)
        | Expr::ForLoop(_)
        | Expr::Range(_)
        | Expr::Repeat(_)
        | Expr::Struct(_)
        | Expr::Tuple(_)
        | Expr::While(_) => true,
        Expr::Lit(literal) => !matches!(literal.lit, Lit::Str(_) | Lit::ByteStr(_) | Lit::CStr(_)),
        Expr::Binary(binary) => !matches!(
            binary.op,
            BinOp::Add(_)
                | BinOp::Sub(_)
                | BinOp::Mul(_)
                | BinOp::Div(_)
                | BinOp::Rem(_)
                | BinOp::BitAnd(_)
                | BinOp::BitOr(_)
                | BinOp::BitXor(_)
                | BinOp::Shl(_)
                | BinOp::Shr(_)
        ),
        Expr::Block(syn::ExprBlock { block, .. }) | Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
            block_is_never_reference(block)
        }
        Expr::If(branch) => match &branch.else_branch {
            Some((_, otherwise)) => {
                block_is_never_reference(&branch.then_branch) || is_never_reference(otherwise)
            }
            None => true,
        },
        Expr::Match(matching) => matching.arms.iter().any(|arm| is_never_reference(&arm.body)),
        Expr::Call(call) => is_constructor(&call.func),
        other => is_constructor(other),
    }
}
