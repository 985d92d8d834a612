//! The pieces that a macro captured as `$x:expr` and the like.
//!
//! Another macro that is handed such a piece sees it as one token of that kind, which can decide
//! between its rules. rustc forgets the kind once the piece has been through `#[cube]`. So a twin rule
//! labels each piece, and the piece is captured anew before the next call. In between, the number of
//! invisible delimiters around it stands for its kind, as other code does not see those.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};

use crate::host;
use crate::names::{self, local};

/// The kinds of pieces, from the one with two delimiters on.
pub const KINDS: [&str; 11] = [
    "expr",
    "literal",
    "ty",
    "pat",
    "path",
    "block",
    "stmt",
    "item",
    "meta",
    "pat_param",
    "expr_2021",
];

const LABEL: &str = "__cube_fragment";

/// `(__cube_fragment kind piece)`
pub fn labelled(kind: &str, piece: &TokenStream) -> TokenStream {
    let [label, kind] = [LABEL, kind].map(|word| Ident::new(word, Span::call_site()));
    quote!((#label #kind #piece))
}

fn group(delimiter: Delimiter, tokens: TokenStream, span: Span) -> TokenStream {
    let mut group = Group::new(delimiter, tokens);
    group.set_span(span);
    group.into_token_stream()
}

/// The tokens inside any invisible delimiters around all of them, and how many those are.
fn unwrapped(tokens: TokenStream) -> (TokenStream, usize) {
    match &Vec::from_iter(tokens.clone())[..] {
        [TokenTree::Group(only)] if only.delimiter() == Delimiter::None => {
            let (piece, depth) = unwrapped(only.stream());
            (piece, depth + 1)
        }
        _ => (tokens, 0),
    }
}

/// The tokens of a piece and its kind, if that is known.
fn piece(token: &Group) -> Option<(TokenStream, Option<&'static str>)> {
    let mut words = token.stream().into_iter();
    if token.delimiter() == Delimiter::None {
        let (piece, depth) = unwrapped(token.stream());
        return Some((piece, depth.checked_sub(1).and_then(|at| KINDS.get(at).copied())));
    }
    words.next().filter(|word| matches!(word, TokenTree::Ident(label) if label == LABEL))?;
    let kind = words.next()?.to_string();
    Some((unwrapped(words.collect()).0, KINDS.into_iter().find(|&known| known == kind)))
}

/// Maps each group among some tokens, given the tokens before it and the one after it.
fn map_groups(
    tokens: TokenStream,
    mut map: impl FnMut(&Group, &[TokenTree], Option<&TokenTree>) -> TokenStream,
) -> TokenStream {
    let tokens = Vec::from_iter(tokens);
    let each = tokens.iter().enumerate().map(|(index, token)| match token {
        TokenTree::Group(group) => map(group, &tokens[..index], tokens.get(index + 1)),
        other => other.to_token_stream(),
    });
    each.collect()
}

/// Whether a group after these tokens is the arguments of a macro that may be a user's.
fn is_call(before: &[TokenTree]) -> bool {
    matches!(before, [.., name @ TokenTree::Ident(_), TokenTree::Punct(bang)]
        if bang.as_char() == '!' && syn::parse2::<Ident>(name.to_token_stream()).is_ok_and(|name| super::calls::is_users_name(&name)))
}

/// What tells a piece from the others of one round.
fn key(piece: &TokenStream) -> (Option<names::Position>, String) {
    let start = piece.clone().into_iter().next().map(|first| names::position(first.span()));
    (start, names::squeezed(piece))
}

/// The pieces that one round hands to a macro. One that it takes as a `$x:tt` comes back unlabelled.
#[derive(Default)]
pub struct Forwarded(Vec<(TokenStream, &'static str)>);

impl Forwarded {
    pub fn add(&mut self, arguments: TokenStream) {
        map_groups(arguments, |token, _, _| {
            match piece(token) {
                Some((piece, kind)) => self.0.extend(kind.map(|kind| (piece, kind))),
                None => self.add(token.stream()),
            }
            quote!()
        });
    }

    fn kind(&self, piece: &TokenStream) -> Option<&'static str> {
        let wanted = key(piece);
        let mut kinds =
            self.0.iter().filter(|(known, _)| key(known) == wanted).map(|&(_, kind)| kind);
        kinds.next().filter(|&first| kinds.all(|other| other == first))
    }

    /// An expansion without labels. Pieces that are not a macro's arguments no longer need their kind,
    /// and get parentheses where invisible delimiters would not keep them together.
    pub fn unlabelled(&self, expansion: TokenStream, is_argument: bool) -> TokenStream {
        map_groups(expansion, |token, before, next| {
            let Some((piece, kind)) = piece(token) else {
                let inner = self.unlabelled(token.stream(), is_argument || is_call(before));
                return group(token.delimiter(), inner, token.span());
            };
            let kind = kind.or_else(|| self.kind(&piece));
            let span = piece.clone().into_iter().next().map_or(token.span(), |first| first.span());
            let (is_lone, inner) =
                (piece.clone().into_iter().count() == 1, self.unlabelled(piece, is_argument));
            let wrapped = |depth| {
                (0..depth).fold(inner.clone(), |inner, _| group(Delimiter::None, inner, span))
            };
            let is_word = |token: Option<&TokenTree>, word: &str| matches!(token, Some(TokenTree::Ident(it)) if it == word);
            let parenthesised =
                group(Delimiter::Parenthesis, inner.clone(), Span::call_site().located_at(span));
            let is_before_angle = next.is_some_and(|next| names::is_symbol(next, '<'));
            match kind {
                Some(kind) if is_argument => {
                    wrapped(2 + KINDS.iter().take_while(|&&it| it != kind).count())
                }
                Some("stmt") if is_word(inner.clone().into_iter().next().as_ref(), "let") => {
                    quote!(#inner;)
                }
                Some("item") => inner,
                Some("pat" | "pat_param")
                    if !is_lone && !names::squeezed(&inner).ends_with("..") =>
                {
                    parenthesised
                }
                Some("ty") if is_word(before.last(), "as") && is_lone && is_before_angle => {
                    parenthesised
                }
                _ => wrapped(1),
            }
        })
    }
}

/// A macro that captures pieces again, and the arguments to call it with.
#[derive(Default)]
pub struct Forwarder {
    matcher: TokenStream,
    arguments: TokenStream,
    count: usize,
}

impl Forwarder {
    /// `callee { input arguments }`, with the pieces among the arguments captured as they once were.
    pub fn call(callee: &TokenStream, input: &TokenStream, arguments: &TokenStream) -> TokenStream {
        if !host::has_invisible_group(arguments.clone()) {
            return quote!(#callee { #input #arguments });
        }
        let mut this = Self::default();
        let [callee, input] = [callee, input].map(|tokens| this.capture(tokens.clone(), None));
        let transcriber = this.transcriber(arguments.clone());
        let (Self { matcher, arguments, .. }, name) = (this, local("forward"));
        quote! {
            macro_rules! #name { (#matcher) => { #callee { #input #transcriber } }; }
            #name! { #arguments }
        }
    }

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

    fn transcriber(&mut self, tokens: TokenStream) -> TokenStream {
        let (mut transcriber, mut plain) = (TokenStream::new(), TokenStream::new());
        for token in tokens {
            match token {
                TokenTree::Group(token) if host::has_invisible_group(token.to_token_stream()) => {
                    transcriber.extend(self.capture(std::mem::take(&mut plain), None));
                    transcriber.extend(match piece(&token) {
                        Some((piece, kind)) => {
                            let kind = kind.or_else(|| guess(&piece));
                            self.capture(visible(piece, false), kind)
                        }
                        None => {
                            group(token.delimiter(), self.transcriber(token.stream()), token.span())
                        }
                    });
                }
                other => plain.extend([other]),
            }
        }
        transcriber.extend(self.capture(plain, None));
        transcriber
    }
}

/// An item on its way to `#[cube]`, since rustc drops invisible delimiters from an attribute's input.
pub fn for_attribute(item: TokenStream) -> TokenStream {
    if host::has_invisible_group(item.clone()) { visible(item, false) } else { item }
}

/// Undoes [`for_attribute`].
pub fn from_attribute(item: TokenStream) -> TokenStream {
    let has_label = names::mentions(item.clone(), &|word| word == LABEL);
    if has_label { Forwarded::default().unlabelled(item, false) } else { item }
}

/// Tokens whose pieces do not rely on invisible delimiters, which a capture drops too.
fn visible(tokens: TokenStream, is_argument: bool) -> TokenStream {
    map_groups(tokens, |token, before, _| match piece(token) {
        Some((piece, kind)) if is_argument => labelled(kind.unwrap_or("tt"), &visible(piece, true)),
        Some((piece, _)) => {
            host::parenthesise_tokens(group(Delimiter::None, visible(piece, false), token.span()))
        }
        None => group(
            token.delimiter(),
            visible(token.stream(), is_argument || is_call(before)),
            token.span(),
        ),
    })
}

/// A kind for a piece from a macro without `#[cube]`. A path serves as a type and as an expression.
fn guess(piece: &TokenStream) -> Option<&'static str> {
    let is_path = syn::parse2::<syn::Path>(piece.clone()).is_ok();
    let is_block = syn::parse2::<syn::Block>(piece.clone()).is_ok();
    let is_expression =
        syn::parse2::<syn::Expr>(piece.clone()).is_ok_and(|it| !matches!(it, syn::Expr::Let(_)));
    let is_type = syn::parse2::<syn::Type>(piece.clone()).is_ok();
    let is_pattern = syn::parse::Parser::parse2(syn::Pat::parse_multi, piece.clone()).is_ok();
    let kinds = [
        (is_path, "path"),
        (is_block, "block"),
        (is_expression, "expr"),
        (is_type, "ty"),
        (is_pattern, "pat"),
    ];
    kinds.into_iter().find(|&(fits, _)| fits).map(|(_, kind)| kind)
}

/// The first piece among some arguments whose kind has to be guessed.
pub fn first_unknown(arguments: TokenStream) -> Option<Span> {
    arguments.into_iter().find_map(|token| match token {
        TokenTree::Group(token) => match piece(&token) {
            Some((_, kind)) => kind.is_none().then(|| token.span()),
            None => first_unknown(token.stream()),
        },
        _ => None,
    })
}
