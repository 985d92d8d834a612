//! The pieces that a macro captured as `$x:expr` and the like.
//!
//! Another macro that is handed such a piece sees it as one token of that kind, which can decide
//! between its rules. rustc forgets the kind once the piece has been through `#[cube]`, so the twin
//! rules report it, and the piece is captured anew before the next call.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::Expr;
use syn::parse::{Parse, ParseStream};

use crate::host;
use crate::names::{self, local};

/// The kind of each piece so far, by a hash of its position and text.
#[derive(Clone, Default)]
pub struct Fragments(BTreeMap<u64, String>);

impl Parse for Fragments {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut kinds = BTreeMap::new();
        while !input.is_empty() {
            let (key, kind): (syn::LitInt, Ident) = (input.parse()?, input.parse()?);
            kinds.insert(key.base10_parse()?, kind.to_string());
        }
        Ok(Self(kinds))
    }
}

impl ToTokens for Fragments {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        for (key, kind) in &self.0 {
            let kind = Ident::new(kind, Span::call_site());
            tokens.extend(quote!(#key #kind));
        }
    }
}

/// The tokens inside any invisible delimiters around all of them.
fn unwrapped(tokens: TokenStream) -> TokenStream {
    match &Vec::from_iter(tokens.clone())[..] {
        [TokenTree::Group(only)] if only.delimiter() == Delimiter::None => unwrapped(only.stream()),
        _ => tokens,
    }
}

fn key(piece: &TokenStream) -> u64 {
    let start = piece.clone().into_iter().next().map(|first| names::position(first.span()));
    BuildHasherDefault::<DefaultHasher>::default().hash_one((start, names::squeezed(piece)))
}

fn regrouped(group: &Group, delimiter: Delimiter, tokens: TokenStream) -> TokenStream {
    let mut new = Group::new(delimiter, tokens);
    new.set_span(group.span());
    new.into_token_stream()
}

/// A macro that captures pieces again, and the arguments to call it with.
#[derive(Default)]
struct Forwarder {
    matcher: TokenStream,
    arguments: TokenStream,
    count: usize,
}

impl Forwarder {
    /// Captures some tokens as a fragment, or else as they are, and gives what transcribes them.
    fn capture(&mut self, tokens: TokenStream, kind: Option<&str>) -> TokenStream {
        let name = local(&self.count.to_string());
        let (matcher, transcriber) = match kind.map(|kind| Ident::new(kind, Span::call_site())) {
            Some(kind) => (quote!($#name:#kind), quote!($#name)),
            None => (quote!($($#name:tt)*), quote!($($#name)*)),
        };
        self.count += 1;
        self.matcher.extend(quote!([#matcher]));
        self.arguments.extend(quote!([#tokens]));
        transcriber
    }
}

impl Fragments {
    /// Reads a twin's report: `kind (piece) kind (piece)…`.
    pub fn learn(&mut self, report: TokenStream) {
        for pair in Vec::from_iter(report).chunks(2) {
            if let [kind, TokenTree::Group(piece)] = pair {
                self.0.insert(key(&unwrapped(piece.stream())), kind.to_string());
            }
        }
    }

    /// The kind of a piece. A macro that wrote the whole item has reported none, and there only a
    /// lone path could be anything but an expression.
    fn kind(&self, piece: &TokenStream) -> Option<&str> {
        let is_expression = || {
            let is_type = syn::parse2::<syn::Type>(piece.clone()).is_ok();
            !is_type
                && syn::parse2::<Expr>(piece.clone()).is_ok_and(|it| !matches!(it, Expr::Let(_)))
        };
        self.0.get(&key(piece)).map(String::as_str).or_else(|| is_expression().then_some("expr"))
    }

    /// An expansion in which statements and alternatives do not rely on invisible delimiters.
    pub fn for_parsing(&self, expansion: TokenStream) -> TokenStream {
        let mut follows_bang = false;
        let each = expansion.into_iter().map(|token| {
            let is_bang = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '!');
            let is_arguments = std::mem::replace(&mut follows_bang, is_bang);
            let TokenTree::Group(group) = token else { return token.into() };
            if is_arguments {
                return group.into_token_stream();
            }
            let (inner, piece) = (self.for_parsing(group.stream()), unwrapped(group.stream()));
            let has = |text: &str| piece.clone().into_iter().any(|token| token.to_string() == text);
            match (group.delimiter() == Delimiter::None).then(|| self.kind(&piece)).flatten() {
                Some("stmt") if has("let") => quote!(#inner;),
                Some("item") => inner,
                Some("pat") if has("|") => regrouped(&group, Delimiter::Parenthesis, inner),
                _ => regrouped(&group, group.delimiter(), inner),
            }
        });
        each.collect()
    }

    /// `callee { input arguments }`, with the pieces among the arguments captured as they once were.
    pub fn forward(
        &self,
        callee: &TokenStream,
        input: &TokenStream,
        arguments: &TokenStream,
    ) -> TokenStream {
        if !host::has_invisible_group(arguments.clone()) {
            return quote!(#callee { #input #arguments });
        }
        let mut forwarder = Forwarder::default();
        let [callee, input] = [callee, input].map(|tokens| forwarder.capture(tokens.clone(), None));
        let transcriber = self.transcriber(arguments.clone(), &mut forwarder);
        let (Forwarder { matcher, arguments, .. }, name) = (forwarder, local("forward"));
        quote! {
            macro_rules! #name { (#matcher) => { #callee { #input #transcriber } }; }
            #name! { #arguments }
        }
    }

    fn transcriber(&self, tokens: TokenStream, forwarder: &mut Forwarder) -> TokenStream {
        let (mut transcriber, mut plain) = (TokenStream::new(), TokenStream::new());
        for token in tokens {
            match token {
                TokenTree::Group(group) if host::has_invisible_group(group.to_token_stream()) => {
                    transcriber.extend(forwarder.capture(std::mem::take(&mut plain), None));
                    let piece = unwrapped(group.stream());
                    transcriber.extend(match group.delimiter() {
                        Delimiter::None => match self.kind(&piece) {
                            Some(kind @ ("ty" | "path" | "pat" | "pat_param")) => {
                                forwarder.capture(piece, Some(kind))
                            }
                            kind => forwarder.capture(host::parenthesise_tokens(piece), kind),
                        },
                        delimiter => regrouped(
                            &group,
                            delimiter,
                            self.transcriber(group.stream(), forwarder),
                        ),
                    });
                }
                other => plain.extend([other]),
            }
        }
        transcriber.extend(forwarder.capture(plain, None));
        transcriber
    }
}
