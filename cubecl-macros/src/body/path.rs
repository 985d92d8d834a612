//! Paths as values.

use proc_macro2::Span;
use quote::{quote, quote_spanned};
use syn::{Expr, ExprPath, Ident, parse_quote};

use super::comptime::HostCode;
use super::{Both, Translator};
use crate::names::{self, Case, local};

/// The variable that a path would be, if it is a lone name.
pub fn variable_name(path: &ExprPath) -> Option<Ident> {
    let name = path.path.get_ident().filter(|_| path.qself.is_none())?;
    Some(if name == "self" { local("self") } else { name.clone() })
}

impl Translator<'_> {
    pub(super) fn variable(&mut self, path: &ExprPath) -> Option<Both> {
        let name = variable_name(path)?;
        let (slot, confirmation) = self.scopes.resolve(&name)?;
        self.preamble.extend(confirmation);
        Some(Both { dead: quote!(#name), tree: quote!(Expr::Variable(#slot)) })
    }

    pub(super) fn case(&self, path: &ExprPath) -> Case {
        let declared = variable_name(path).and_then(|name| self.scopes.case_of_item(&name));
        declared.unwrap_or_else(|| names::case(&names::last(&path.path)))
    }

    pub(super) fn path(&mut self, path: &ExprPath) -> Both {
        if let Some(variable) = self.variable(path) {
            return variable;
        }
        let name = names::last(&path.path);
        let (span, private) = (name.span(), names::private(name.span()));
        let is_address = names::is_among(&names::last(&names::parent(&path.path)), "usize isize");
        match self.case(path) {
            Case::Capitals if name == "BITS" && is_address => {
                let (call, host) =
                    (quote!(#private::mirror::functions::address_bits), quote!(const { #path }));
                self.builtin(&parse_quote!(#call(#host)))
            }
            Case::Capitals if names::is_position(&path.path) => {
                let Both { dead, tree } = self.constant(&Expr::Path(path.clone()), span);
                Both { dead: quote_spanned!(span=> #private::position(#dead)), tree }
            }
            Case::Capitals => self.constant(&Expr::Path(path.clone()), span),
            Case::Camel => self.on_line(span, |this| this.named_value(path)),
            Case::Snake => self.on_line(span, |this| this.function_value(path)),
        }
    }

    /// A call of a function that only kernels have.
    fn builtin(&mut self, call: &Expr) -> Both {
        let is_confirmed = std::mem::replace(&mut self.is_confirmed, false);
        let both = self.expr(call);
        self.is_confirmed = is_confirmed;
        both
    }

    /// An expression that the host evaluates, and that mentions no variable.
    pub(super) fn constant(&mut self, expr: &Expr, span: Span) -> Both {
        self.on_line(span, |this| this.on_host(expr, HostCode::Value, span))
    }

    /// An expression that is borrowed, or of which only a part is used.
    pub(super) fn place(&mut self, expr: &Expr) -> Both {
        match names::ungrouped(expr) {
            constant @ Expr::Path(path)
                if let name = names::last(&path.path)
                    && self.case(path) == Case::Capitals
                    && name != "BITS"
                    && !names::is_position(&path.path)
                    && variable_name(path).is_none_or(|name| self.scopes.find(&name).is_none()) =>
            {
                self.on_line(name.span(), |this| {
                    this.on_host(constant, HostCode::Place, name.span())
                })
            }
            _ => self.expr(expr),
        }
    }
}
