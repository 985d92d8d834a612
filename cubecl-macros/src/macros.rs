//! The macros of std and cubecl that a kernel may use. Users' own have been through `expansion`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Expr, Macro, Pat, Stmt, Token, parse_quote, parse_quote_spanned};

use crate::format;
use crate::names::{self, local, ungrouped};

/// std's macros whose arguments are expressions to evaluate.
pub const TAKING_VALUES: &str = "assert assert_eq assert_ne debug_assert debug_assert_eq \
    debug_assert_ne panic unreachable todo unimplemented format print println eprint eprintln dbg \
    vec matches";

/// std's macros that stand for a literal.
pub const LITERALS: &str =
    "cfg line column file stringify concat env module_path include_str include_bytes";

/// What a macro stands for.
pub enum Call {
    Comptime(Vec<Stmt>),
    /// A value that rustc expands itself.
    Constant,
    Terminate,
    Panic(Message),
    Print(Message),
    Expr(Box<Expr>),
}

pub struct Message {
    pub bounds: Vec<format::Bound>,
    /// The `Piece`s of the tree.
    pub pieces: Vec<TokenStream>,
    pub args: Vec<Expr>,
}

impl Message {
    /// A format string and its arguments, between two pieces of text.
    fn new(before: &str, args: &[Expr], after: &str) -> syn::Result<Self> {
        let (pieces, args, bounds) = format::parse(args)?;
        let [before, after] = [before, after].map(|text| quote!(Piece::Text(#text)));
        Ok(Self { pieces: [vec![before], pieces, vec![after]].concat(), args, bounds })
    }
}

impl Call {
    pub fn parse(call: &Macro) -> syn::Result<Self> {
        let span = names::last(&call.path).span();
        let name = names::last(&call.path).to_string();
        let panic = |default: &str, prefix: &str| {
            let args = arguments(call)?;
            Message::new(if args.is_empty() { default } else { prefix }, &args, "").map(Self::Panic)
        };
        let prefixed = |text: &str| panic(text, &format!("{text}: "));
        let refusal = match &*name {
            "comptime" => {
                return call.parse_body_with(syn::Block::parse_within).map(Self::Comptime);
            }
            "cfg" | "line" | "column" | "file" | "stringify" | "concat" | "env" | "module_path"
            | "include_bytes" => {
                return Ok(Self::Constant);
            }
            "terminate" => return Ok(Self::Terminate),
            "panic" => return panic("explicit panic", ""),
            "unreachable" => return prefixed("internal error: entered unreachable code"),
            "todo" => return prefixed("not yet implemented"),
            "unimplemented" => return prefixed("not implemented"),
            "print" => return Message::new("", &arguments(call)?, "").map(Self::Print),
            "println" => return Message::new("", &arguments(call)?, "\n").map(Self::Print),
            "matches" => return Ok(Self::Expr(call.parse_body_with(matches)?.into())),
            "assert" | "assert_eq" | "assert_ne" => {
                return Ok(Self::Expr(assertion(&name, call, span)?.into()));
            }
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => {
                let assertion = assertion(&name["debug_".len()..], call, span)?;
                let checked =
                    parse_quote_spanned!(span=> if ::core::cfg!(debug_assertions) { #assertion });
                return Ok(Self::Expr(checked));
            }
            "vec" | "format" => format!(
                "a kernel has no heap, so it cannot use `{name}!`; use an array, or put this inside \
                 `comptime!`"
            ),
            "eprint" | "eprintln" | "dbg" => format!("kernels have no `{name}!`; use `println!`"),
            _ => format!("kernels have no `{name}!`; put it inside `comptime!`"),
        };
        Err(syn::Error::new(span, refusal))
    }
}

/// A statement that fails to compile unless a macro is the one that its name suggests.
pub fn confirmation(call: &Macro) -> TokenStream {
    let (path, name) = (&call.path, names::last(&call.path));
    if path.leading_colon.is_some() && names::is_among(&path.segments[0].ident, "core std") {
        return quote!();
    }
    let owner = match &*name.to_string() {
        // core's and std's are two macros. Whatever else cannot return is as good.
        "panic" => {
            let args = arguments(call).unwrap_or_default();
            let is_plain = |text: &Expr| {
                matches!(text, Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. })
                    if !text.value().contains('{'))
            };
            // A constant can neither `return` nor call the user's code, but it cannot format either.
            if args.len() <= 1 && args.iter().all(is_plain) {
                return quote_spanned!(name.span()=> const _: () = if false { match #path!(#(#args)*) {} };);
            }
            let zeros = args.iter().skip(1).map(|_| quote_spanned!(name.span()=> 0u8));
            let text = "{}".repeat(zeros.len());
            return quote_spanned!(name.span()=> const _: fn() -> ! = || #path!(#text #(, #zeros)*););
        }
        "comptime" | "terminate" => "cubecls",
        _ => "stds",
    };
    names::confirm(path, &format_ident!("rename_or_use_{owner}_{name}"), "std_macros")
}

pub fn is_comptime(expr: &Expr) -> bool {
    matches!(ungrouped(expr), Expr::Macro(call) if names::last(&call.mac.path) == "comptime")
}

pub fn arguments(call: &Macro) -> syn::Result<Vec<Expr>> {
    Ok(call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?.into_iter().collect())
}

fn matches(input: ParseStream) -> syn::Result<Expr> {
    let keyword = Token![match](input.span());
    let (scrutinee, _): (Expr, Token![,]) = (input.parse()?, input.parse()?);
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
    let guard = guard.map(|guard| quote!(if #guard));
    input.parse::<Option<Token![,]>>()?;
    Ok(parse_quote!((#keyword (#scrutinee) { #pattern #guard => true, _ => false })))
}

/// An assertion as the `if` and `panic!` that it stands for.
fn assertion(name: &str, call: &Macro, span: Span) -> syn::Result<Expr> {
    let (left, right) = (local("left"), local("right"));
    match (name, &arguments(call)?[..]) {
        ("assert", [condition]) => {
            let text = format!("assertion failed: {}", as_typed(condition, call));
            Ok(parse_quote_spanned!(span=> if (#condition) {} else { ::core::panic!("{}", #text) }))
        }
        ("assert", [condition, message @ ..]) => Ok(
            parse_quote_spanned!(span=> if (#condition) {} else { ::core::panic!(#(#message),*) }),
        ),
        ("assert_eq" | "assert_ne", [first, second, message @ ..]) => {
            let op = if name == "assert_eq" { "==" } else { "!=" };
            // std's both call `eq`.
            let equal = quote_spanned!(span=> *#left == *#right);
            let holds = if name == "assert_eq" { equal } else { quote_spanned!(span=> !(#equal)) };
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
                (#left, #right) => if #holds {} else {
                    ::core::panic!(#text, #(#rest,)* #left = #left, #right = #right)
                },
            }})
        }
        _ => Err(syn::Error::new(span, format!("`{name}!` needs more arguments"))),
    }
}

/// The source text of a macro's only argument, on one line. Tokens do not keep their spacing.
fn as_typed(argument: &Expr, call: &Macro) -> String {
    let printed = source_text(argument);
    let typed = call.delimiter.span().join().source_text().and_then(|text| {
        let inside = text.get(1..text.len().checked_sub(1)?)?.trim().trim_end_matches(',');
        Some(Vec::from_iter(inside.lines().map(str::trim)).join(" ").replace(" .", "."))
    });
    // The two differ in more than spacing if there is a comment, or another macro wrote this one.
    let squeezed = |text: &str| text.replace(char::is_whitespace, "");
    typed.filter(|typed| squeezed(typed) == squeezed(&printed)).unwrap_or(printed)
}

/// An expression spaced as `stringify!` would.
pub fn source_text(expr: &Expr) -> String {
    proc_macro::TokenStream::from(expr.to_token_stream()).to_string()
}
