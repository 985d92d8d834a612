//! The macros that a kernel may use. Any other arrives unexpanded, and is refused.

use proc_macro2::Span;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr, Macro, Pat, Token, parse_quote, parse_quote_spanned};

use super::expr::ungrouped;
use super::{Both, Translator, format};
use crate::names::{self, local};

pub fn is_comptime(expr: &Expr) -> bool {
    matches!(ungrouped(expr), Expr::Macro(call) if names::last(&call.mac.path) == "comptime")
}

pub fn arguments(call: &Macro) -> syn::Result<Vec<Expr>> {
    Ok(call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter().collect())
}

impl Translator<'_> {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Both {
        let name = names::last(&call.path);
        self.on_line(name.span(), |this| {
            this.expand(&name.to_string(), call, name.span()).unwrap_or_else(|error| {
                this.errors.0.push(error);
                Both::default()
            })
        })
    }

    fn expand(&mut self, name: &str, call: &Macro, span: Span) -> syn::Result<Both> {
        let private = names::private(span);
        Ok(match name {
            "comptime" => self.comptime(call.parse_body_with(syn::Block::parse_within)?, span),
            "cfg" | "line" | "column" | "file" | "stringify" | "concat" | "env" | "module_path" => self.constant(call, span),
            "terminate" => Both { dead: quote!(#private::diverge()), tree: quote!(Expr::Terminate) },
            "panic" => self.panic("explicit panic", "", &arguments(call)?)?,
            "unreachable" => self.prefixed_panic("internal error: entered unreachable code", call)?,
            "todo" => self.prefixed_panic("not yet implemented", call)?,
            "unimplemented" => self.prefixed_panic("not implemented", call)?,
            "print" => self.message("Print", "", &arguments(call)?, "")?,
            "println" => self.message("Print", "", &arguments(call)?, "\n")?,
            "matches" => self.expr(&call.parse_body_with(matches)?),
            "assert" | "assert_eq" | "assert_ne" => self.expr(&assertion(name, arguments(call)?, span)?),
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let assertion = assertion(&name["debug_".len()..], arguments(call)?, span)?;
                self.expr(&parse_quote_spanned!(span=> if cfg!(debug_assertions) { #assertion }))
            }
            "vec" | "format" => self.refuse(span, format!(
                "a kernel has no heap, so it cannot use `{name}!`; use an array, or put this inside `comptime!`"
            )),
            "eprint" | "eprintln" | "dbg" => self.refuse(span, format!("kernels have no `{name}!`; use `println!`")),
            _ => self.refuse(span, format!(
                "`#[cube]` cannot see inside `{name}!`; make it a `#[cube]` function, put it inside \
                 `comptime!`, or have it generate the whole function"
            )),
        })
    }

    fn prefixed_panic(&mut self, text: &str, call: &Macro) -> syn::Result<Both> {
        self.panic(text, &format!("{text}: "), &arguments(call)?)
    }

    fn panic(&mut self, default: &str, prefix: &str, args: &[Expr]) -> syn::Result<Both> {
        let Both { dead, tree } =
            self.message("Panic", if args.is_empty() { default } else { prefix }, args, "")?;
        let private = names::private(Span::call_site());
        Ok(Both { dead: quote!(({ #dead; #private::diverge() })), tree })
    }

    /// A format string and its arguments, between two pieces of text.
    fn message(
        &mut self,
        node: &str,
        before: &str,
        args: &[Expr],
        after: &str,
    ) -> syn::Result<Both> {
        let (pieces, args) = format::parse(args)?;
        let (dead, trees) =
            self.exprs(&args.iter().map(|arg| parse_quote!(&(#arg))).collect::<Vec<_>>());
        let node = quote::format_ident!("{node}");
        Ok(Both {
            dead: quote!(({ #(let _ = #dead;)* })),
            tree: quote!(Expr::#node(&[Piece::Text(#before), #(#pieces,)* Piece::Text(#after)], &[#(#trees),*])),
        })
    }
}

fn matches(input: ParseStream) -> syn::Result<Expr> {
    let (scrutinee, _): (Expr, Token![,]) = (input.parse()?, input.parse()?);
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
    let guard = guard.map(|guard| quote!(if #guard));
    input.parse::<Option<Token![,]>>()?;
    Ok(parse_quote!((match (#scrutinee) { #pattern #guard => true, _ => false })))
}

/// An assertion as the `if` and `panic!` that it stands for.
fn assertion(name: &str, args: Vec<Expr>, span: Span) -> syn::Result<Expr> {
    let (left, right) = (local("left"), local("right"));
    match (name, &args[..]) {
        ("assert", [condition]) => {
            let text = format!("assertion failed: {}", source_text(condition));
            Ok(parse_quote_spanned!(span=> if (#condition) {} else { panic!("{}", #text) }))
        }
        ("assert", [condition, message @ ..]) => {
            Ok(parse_quote_spanned!(span=> if (#condition) {} else { panic!(#(#message),*) }))
        }
        ("assert_eq" | "assert_ne", [first, second, message @ ..]) => {
            let op = if name == "assert_eq" {
                quote_spanned!(span=> ==)
            } else {
                quote_spanned!(span=> !=)
            };
            let (own, rest) = match message {
                [text, rest @ ..] => (Some(format::literal(text)?), rest),
                [] => (None, message),
            };
            let custom = own.as_ref().map(|text| format!(": {}", text.value())).unwrap_or_default();
            let text = format!(
                "assertion `left {op} right` failed{custom}\n  left: {{{left}:?}}\n right: {{{right}:?}}"
            );
            // The literal's span decides which variables its `{name}`s mean.
            let text = syn::LitStr::new(&text, own.map_or(span, |text| text.span()));
            Ok(parse_quote_spanned! {span=> match (&(#first), &(#second)) {
                (#left, #right) => if *#left #op *#right {} else {
                    panic!(#text, #(#rest,)* #left = #left, #right = #right)
                },
            }})
        }
        _ => Err(syn::Error::new(span, format!("`{name}!` needs more arguments"))),
    }
}

/// An expression spaced as `stringify!` would.
pub fn source_text(expr: &Expr) -> String {
    proc_macro::TokenStream::from(expr.to_token_stream()).to_string()
}
