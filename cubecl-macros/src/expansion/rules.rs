//! The twin rules of a `#[cube] macro_rules!`.

use proc_macro2::{Delimiter, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ItemMacro;

use crate::names::{self, local, private};

/// A definition that also answers `@ __cube state _ (arguments) _ (arguments)…`.
///
/// Each answer costs two levels of rustc's `recursion_limit`. So the first rule answers all the calls
/// at once if it takes them all, and otherwise the rule that takes the first call answers that.
pub fn with_twins(definition: &ItemMacro) -> syn::Result<ItemMacro> {
    let tokens = Vec::from_iter(definition.mac.tokens.clone());
    let groups = Vec::from_iter(tokens.iter().filter_map(|token| match token {
        TokenTree::Group(group) => Some(group.stream()),
        _ => None,
    }));
    let [state, id, rest] = ["state", "id", "rest"].map(local);
    let resume = {
        let private = private(Span::call_site());
        quote!(#private::macros_in_kernels_need_cube_on_their_definitions!)
    };
    let mut twins = TokenStream::new();
    for (index, [matcher, transcriber]) in groups.as_chunks().0.iter().enumerate() {
        refuse_positions(transcriber.clone())?;
        let fragments = fragments(matcher.clone());
        let (call, answer) =
            (quote!($#id:tt (#matcher)), quote!($#id { #transcriber } [#fragments]));
        if index == 0 && may_share_hygiene(transcriber.clone()) {
            twins.extend(
                quote!((@ __cube $#state:tt $(#call)+) => { #resume { $#state $(#answer)+ } };),
            );
        }
        twins.extend(
            quote!((@ __cube $#state:tt #call $($#rest:tt)*) => { #resume { $#state #answer } };),
        );
    }
    let name = definition.ident.to_token_stream();
    let message = format!("no rule of `{name}!` takes the arguments of its call in this item");
    let mut definition = definition.clone();
    definition.mac.tokens = quote! {
        #twins
        (@ __cube $($#rest:tt)*) => { ::core::compile_error! { #message } };
        #(#tokens)*
    };
    definition.attrs.push(syn::parse_quote!(#[allow(unused_macro_rules, meta_variable_misuse)]));
    Ok(definition)
}

/// Refuses the macros that tell where the outermost call is, which a twin is not called from.
fn refuse_positions(transcriber: TokenStream) -> syn::Result<()> {
    let tokens = Vec::from_iter(transcriber);
    tokens.iter().enumerate().try_for_each(|(index, token)| match (token, tokens.get(index + 1)) {
        (TokenTree::Group(group), _) => refuse_positions(group.stream()),
        (TokenTree::Ident(name), Some(TokenTree::Punct(bang)))
            if bang.as_char() == '!'
                && matches!(tokens.get(index + 2), Some(TokenTree::Group(_)))
                && names::is_among(name, "line column file") =>
        {
            let message = format!("a `#[cube]` macro cannot use `{name}!`; pass it as an argument");
            Err(syn::Error::new(name.span(), message))
        }
        _ => Ok(()),
    })
}

/// A transcriber for the kind and the tokens of each fragment that a matcher captures as one piece.
fn fragments(matcher: TokenStream) -> TokenStream {
    let tokens = Vec::from_iter(matcher);
    let is_dollar =
        |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == '$');
    let each = tokens.iter().enumerate().map(|(index, token)| match (token, &tokens[..index]) {
        (TokenTree::Group(group), before) => match fragments(group.stream()) {
            inner if before.last().is_some_and(is_dollar) && !inner.is_empty() => {
                quote!($(#inner)*)
            }
            inner => inner,
        },
        (TokenTree::Ident(kind), [.., dollar, name @ TokenTree::Ident(_), TokenTree::Punct(_)])
            if is_dollar(dollar) && !names::is_among(kind, "tt ident lifetime vis") =>
        {
            quote!(#kind ($#name))
        }
        _ => quote!(),
    });
    each.collect()
}

/// Whether several calls mean the same if they are one expansion, in which the variables that one
/// declares are visible to the next. They do unless a name is used before it is declared.
fn may_share_hygiene(transcriber: TokenStream) -> bool {
    let mut seen = Vec::new();
    statements(transcriber).into_iter().all(|statement| {
        let is_assignment = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == '=');
        let is_let = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word == "let");
        let declaring = match statement.iter().position(is_let) {
            Some(start) => statement[start..].split(is_assignment).next().unwrap_or_default(),
            // Another macro may declare any name that it is given.
            None if matches!(&statement[..], [.., TokenTree::Punct(it), TokenTree::Group(_)] if it.as_char() == '!') => &statement[..],
            None => &[],
        };
        let (declared, all) = (variables(declaring), variables(&statement));
        let is_clean = declared.iter().all(|name| match seen.iter().find(|(known, _)| known == name) {
            Some(&(_, was_declared)) => was_declared,
            None => all.iter().filter(|other| *other == name).count() == 1,
        });
        let is_declaration = statement.iter().any(is_let);
        seen.extend(all.iter().map(|name| (name.clone(), is_declaration && declared.contains(name))));
        is_clean
    })
}

/// The tokens between a transcriber's `;`s, inside its repetitions too.
fn statements(transcriber: TokenStream) -> Vec<Vec<TokenTree>> {
    let mut all = vec![Vec::new()];
    let mut follows_dollar = false;
    for token in transcriber {
        let symbol = if let TokenTree::Punct(punct) = &token { punct.as_char() } else { ' ' };
        match token {
            TokenTree::Group(group) if follows_dollar || group.delimiter() == Delimiter::None => {
                all.extend(statements(group.stream()));
                all.push(Vec::new());
            }
            _ if symbol == ';' => all.push(Vec::new()),
            token => all.last_mut().into_iter().for_each(|last| last.push(token.clone())),
        }
        follows_dollar = symbol == '$';
    }
    all
}

/// The words among some tokens that could be variables of the macro's own.
fn variables(tokens: &[TokenTree]) -> Vec<Ident> {
    let is = |token: Option<&TokenTree>, symbols: &str| matches!(token, Some(TokenTree::Punct(punct)) if symbols.contains(punct.as_char()));
    let each = tokens.iter().enumerate().flat_map(|(index, token)| match token {
        TokenTree::Group(group) => variables(&Vec::from_iter(group.stream())),
        TokenTree::Ident(name)
            if !is(tokens[..index].last(), "$")
                && !names::is_among(name, "let mut ref as _")
                && !names::is_among(name, names::PRIMITIVES) =>
        {
            vec![name.clone()]
        }
        _ => Vec::new(),
    });
    each.collect()
}
