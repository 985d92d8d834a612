//! Paths, and the calls made through them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprPath, Ident, Path, PathArguments, parse_quote};

use super::expr::ungrouped;
use super::{Both, Translator, member_name, unfit_type};
use crate::names::{self, Case, local};

/// The free functions of std that kernels have, each with its module.
const STD_FUNCTIONS: [(&str, &str); 5] = [
    ("mem", "swap replace take size_of"),
    ("array", "from_fn"),
    ("cmp", "min max"),
    ("iter", "once repeat zip"),
    ("convert", "identity"),
];

/// The variable that a path would be, if it is a lone name.
pub fn variable_name(path: &ExprPath) -> Option<Ident> {
    let name = path.path.get_ident().filter(|_| path.qself.is_none())?;
    Some(if name == "self" { local("self") } else { name.clone() })
}

impl Translator<'_> {
    pub(super) fn variable(&mut self, path: &ExprPath, confirm: bool) -> Option<Both> {
        let name = variable_name(path)?;
        let slot = self.scopes.resolve(&name, confirm)?;
        Some(Both { dead: quote!(#name), tree: quote!(Expr::Variable(#slot)) })
    }

    pub(super) fn path(&mut self, path: &ExprPath) -> Both {
        if let Some(variable) = self.variable(path, false) {
            return variable;
        }
        let name = names::last(&path.path);
        let (span, private) = (name.span(), names::private(name.span()));
        let is_address =
            |segment: &syn::PathSegment| names::is_among(&segment.ident, "usize isize");
        match names::case(&name) {
            Case::Capitals
                if name == "BITS" && path.path.segments.first().is_some_and(is_address) =>
            {
                self.expr(&parse_quote!(#private::mirror::functions::address_bits()))
            }
            Case::Capitals if names::is_position(&path.path) => self.on_line(span, |this| {
                let Both { dead, tree } = this.constant(path, span);
                Both { dead: quote_spanned!(span=> #private::position(#dead)), tree }
            }),
            Case::Capitals => self.constant(path, span),
            Case::Camel if names::is_among(&name, "Some Ok Err") => {
                let value = local("value");
                self.expr(&parse_quote!(|#value| #path(#value)))
            }
            Case::Camel => self.construct(path, None),
            Case::Snake => {
                let (probe, companion) = (self.probe(span, "one"), self.companion(path));
                let site = self.site(&probe, "callee", span);
                Both {
                    dead: quote_spanned!(span=> #probe.function(#path, #companion)),
                    tree: quote!(Expr::Function(#site)),
                }
            }
        }
    }

    /// An expression that the host evaluates, and that mentions no variable.
    pub(super) fn constant(&mut self, expr: &impl ToTokens, span: Span) -> Both {
        self.host_call(&quote!(|_| #expr), &[], span)
    }

    /// Runs a closure on the host, with these trees as its captures.
    pub(super) fn host_call(
        &mut self,
        closure: &TokenStream,
        captures: &[TokenStream],
        span: Span,
    ) -> Both {
        let probe = self.probe(span, "two");
        let site =
            self.add_site(quote_spanned!(span=> #probe.evaluate(move || (&#probe).to_kernel())));
        Both {
            dead: quote_spanned!(span=> #probe.host(#closure)),
            tree: quote!(Expr::Call(#site, &[#(#captures),*])),
        }
    }

    /// A unit or tuple struct or variant.
    fn construct(&mut self, path: &ExprPath, call: Option<&syn::ExprCall>) -> Both {
        let (args, trees) = self.exprs(call.iter().flat_map(|call| &call.args));
        let (args, name) = (
            call.map(|call| quote_spanned!(call.paren_token.span=> (#(#args),*))),
            names::last(&path.path),
        );
        let (dead, site) = self.ask(&quote!(#path #args), "shape", name.span());
        let (variant, fields) =
            (member_name(&name.into()), (0..trees.len()).map(|index| index.to_string()));
        Both {
            dead,
            tree: quote!(Expr::Construct(#site, #variant, &[#((#fields, #trees)),*], None)),
        }
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Both {
        self.on_line(call.paren_token.span.open(), |this| {
            let callee = match ungrouped(&call.func) {
                Expr::Path(path) => match this.variable(path, true) {
                    Some(variable) => variable,
                    None if names::case(&names::last(&path.path)) == Case::Snake => {
                        return this.function_call(path, call);
                    }
                    None => return this.construct(path, Some(call)),
                },
                other => this.expr(other),
            };
            let (Both { dead, tree }, (args, trees)) = (callee, this.exprs(&call.args));
            Both {
                dead: quote_spanned!(call.paren_token.span=> (#dead)(#(#args),*)),
                tree: quote!(Expr::CallValue(&#tree, &[#(#trees),*])),
            }
        })
    }

    fn function_call(&mut self, path: &ExprPath, call: &syn::ExprCall) -> Both {
        let (companion, (args, trees)) = (self.companion(path), self.exprs(&call.args));
        let span = names::last(&path.path).span();
        let probe = self.probe(span, "one");
        let site = self.site(&probe, "callee", span);
        Both {
            dead: quote_spanned!(span=> #probe.call(#companion(#(#args),*)).0),
            tree: quote!(Expr::Call(#site, &[#(#trees),*])),
        }
    }

    /// The path of the companion of the function at a path.
    fn companion(&mut self, path: &ExprPath) -> TokenStream {
        let mut owner = path.path.clone();
        let Some(function) = owner.segments.pop() else { return TokenStream::new() };
        owner.segments.pop_punct();
        let (name, arguments, span) = (&function.ident, &function.arguments, function.ident.span());
        let (method, private) = (names::companion(name), names::private(span));
        let parent = owner.segments.last().map(|segment| &segment.ident);
        if let Some((parent, message)) =
            parent.and_then(|parent| Some((parent, unfit_type(parent)?)))
        {
            self.errors.add(parent.span(), message);
        }

        let is_std = |&(module, functions): &(&str, &str)| {
            let in_module = parent.map_or(name == "size_of", |parent| parent == module);
            in_module && names::is_among(name, functions) && is_in_std(&owner)
        };
        match (&path.qself, parent) {
            (Some(qself), _) if qself.position == owner.segments.len() && parent.is_some() => {
                let (ty, implemented) = (&qself.ty, names::mirror(&owner).unwrap_or(owner));
                quote!(<#ty as #implemented>::#method #arguments)
            }
            (None, Some(parent)) if names::is_type(parent) => {
                let owner = names::mirror(&owner).unwrap_or(owner);
                quote!(#owner::#method #arguments)
            }
            (Some(_), _) => {
                let mut path = path.clone();
                path.path
                    .segments
                    .last_mut()
                    .into_iter()
                    .for_each(|segment| segment.ident = method.clone());
                path.into_token_stream()
            }
            _ if let Some((module, _)) = STD_FUNCTIONS.into_iter().find(is_std) => {
                let module = Ident::new(module, span);
                // The path may be the user's own function, in a module of the same name.
                quote_spanned!(span=> #private::if_std(
                    ::core::#module::#name #arguments,
                    #path,
                    #private::mirror::functions::#name::cube_version #arguments,
                ))
            }
            _ => {
                let mut function = path.path.clone();
                function
                    .segments
                    .last_mut()
                    .into_iter()
                    .for_each(|segment| segment.arguments = PathArguments::None);
                // If there is no such type, rustc's error names this macro, which names the cause.
                let span = function.span();
                quote_spanned!(span=> <#private::only_cube_functions_can_be_called!(#function)>::cube_version #arguments)
            }
        }
    }
}

/// Whether a module's path is its bare name, or starts at std.
fn is_in_std(module: &Path) -> bool {
    module.segments.len() <= 1 || names::is_among(&module.segments[0].ident, "core std")
}
