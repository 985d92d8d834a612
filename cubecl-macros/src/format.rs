//! Format strings.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Ident, Lit, LitStr, parse_quote};

use crate::names::ungrouped;

pub fn literal(expr: &Expr) -> syn::Result<LitStr> {
    match ungrouped(expr) {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) => Ok(text.clone()),
        _ => Err(syn::Error::new(expr.span(), "a kernel's format string must be a plain literal")),
    }
}

/// A part of a format string.
enum Part {
    Text(String),
    /// What is before and after the colon.
    Placeholder(String, String),
}

fn split(text: &str) -> Vec<Part> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while let Some(brace) = rest.find(['{', '}']) {
        let (before, tail) = rest.split_at(brace);
        parts.push(Part::Text(before.into()));
        if tail.starts_with("{{") || tail.starts_with("}}") {
            parts.push(Part::Text(tail[..1].into()));
            rest = &tail[2..];
        } else {
            // rustc reports an unmatched brace in the user's own function.
            let (inside, after) = tail[1..].split_once('}').unwrap_or_default();
            let (name, format) = inside.split_once(':').unwrap_or((inside, ""));
            parts.push(Part::Placeholder(name.trim().into(), format.trim_end().into()));
            rest = after;
        }
    }
    parts.push(Part::Text(rest.into()));
    parts
}

fn identifier(name: &str, text: &LitStr) -> Option<Ident> {
    let mut name = syn::parse::Parser::parse_str(Ident::parse_any, name).ok()?;
    name.set_span(text.span());
    Some(name)
}

/// The variables that a format string names.
pub fn captured_names(text: &LitStr) -> Vec<Ident> {
    let names = split(&text.value()).into_iter().filter_map(|part| match part {
        Part::Placeholder(name, _) => identifier(&name, text),
        Part::Text(_) => None,
    });
    names.collect()
}

/// An argument's index, and the name of a trait of `core::fmt`.
pub type Bound = (usize, &'static str);

/// The `Piece`s of a format string, the expression for each argument that they number, and the
/// `fmt` trait that each placeholder asks of one.
pub fn parse(args: &[Expr]) -> syn::Result<(Vec<TokenStream>, Vec<Expr>, Vec<Bound>)> {
    let Some((text, args)) = args.split_first() else { return Ok(Default::default()) };
    let text = literal(text)?;
    let args = args.iter().map(|arg| match arg {
        Expr::Assign(named) if let Expr::Path(name) = &*named.left => {
            (name.path.get_ident().map(|name| name.unraw().to_string()), (*named.right).clone())
        }
        _ => (None, arg.clone()),
    });
    let (mut names, mut args): (Vec<_>, Vec<_>) = args.unzip();

    let (mut pieces, mut bounds, mut positions) = (Vec::new(), Vec::new(), 0..);
    for part in split(&text.value()) {
        let (name, format) = match part {
            Part::Placeholder(name, format) => (name, format),
            Part::Text(text) => {
                pieces.extend((!text.is_empty()).then(|| quote!(Piece::Text(#text))));
                continue;
            }
        };
        let known = names.iter().position(|known| known.as_ref() == Some(&name));
        let index = match (known.or(name.parse().ok()), identifier(&name, &text)) {
            (Some(index), _) => index,
            (None, Some(variable)) => {
                names.push(Some(name));
                args.push(parse_quote!(#variable));
                args.len() - 1
            }
            (None, None) => positions.next().unwrap_or_default(),
        };
        bounds.push((index, required_trait(&format)));
        let format = specification(&format).ok_or_else(|| {
            syn::Error::new(text.span(), format!("a kernel cannot format with `{{:{format}}}`; write the width and precision as digits"))
        })?;
        pieces.push(quote!(Piece::Argument(#index, #format)));
    }
    Ok((pieces, args, bounds))
}

fn required_trait(specification: &str) -> &'static str {
    match specification.chars().last() {
        Some('?') => "Debug",
        Some('x') => "LowerHex",
        Some('X') => "UpperHex",
        Some('o') => "Octal",
        Some('b') => "Binary",
        Some('e') => "LowerExp",
        Some('E') => "UpperExp",
        _ => "Display",
    }
}

/// The `Format` that what follows a colon stands for.
fn specification(text: &str) -> Option<TokenStream> {
    let is_align = |symbol: char| "<^>".contains(symbol);
    let (align, mut rest) = match text.chars().take(2).collect::<Vec<_>>()[..] {
        [fill, align] if is_align(align) => {
            (quote!(Some((#fill, #align))), &text[fill.len_utf8() + 1..])
        }
        [align, ..] if is_align(align) => (quote!(Some((' ', #align))), &text[1..]),
        _ => (quote!(None), text),
    };
    let [plus, _, alternate, zero_pad] = ['+', '-', '#', '0'].map(|flag| {
        let after = rest.strip_prefix(flag);
        rest = after.unwrap_or(rest);
        after.is_some()
    });
    let kind = rest.chars().last().filter(|kind| "?xXobeE".contains(*kind));
    let sizes = &rest[..rest.len() - usize::from(kind.is_some())];
    let (width, precision) = sizes.split_once('.').map_or((sizes, None), |(a, b)| (a, Some(b)));
    let width: usize = if width.is_empty() { 0 } else { width.parse().ok()? };
    let precision = precision.map(str::parse::<usize>).transpose().ok()?;
    let precision = precision.map_or(quote!(None), |digits| quote!(Some(#digits)));
    let kind = kind.map_or(quote!(None), |kind| quote!(Some(#kind)));
    Some(quote!(Format {
        kind: #kind,
        alternate: #alternate,
        plus: #plus,
        zero_pad: #zero_pad,
        align: #align,
        width: #width,
        precision: #precision,
    }))
}
