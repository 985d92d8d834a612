//! The twin rules of a `#[cube] macro_rules!`.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ItemMacro;

use super::{batches, fragments};
use crate::names::{self, is_symbol, local, private};

/// A definition that also answers `@ __cube state _ (arguments) _ (arguments)…`: all of those calls
/// where `batches` allows that, and else the first.
pub fn with_twins(definition: &ItemMacro) -> syn::Result<ItemMacro> {
    let tokens = Vec::from_iter(definition.mac.tokens.clone());
    let groups = Vec::from_iter(tokens.iter().filter_map(|token| match token {
        TokenTree::Group(group) => Some(group.stream()),
        _ => None,
    }));
    let rules: &[[TokenStream; 2]] = groups.as_chunks().0;
    let ([state, id, rest], private) =
        (["state", "id", "rest"].map(local), private(Span::call_site()));
    let (resume, minds_kinds) =
        (quote!(#private::macros_in_kernels_need_cube_on_their_definitions!), minds_kinds(rules));
    let (mut for_all, mut for_first) = (TokenStream::new(), TokenStream::new());
    for (index, [matcher, transcriber]) in rules.iter().enumerate() {
        refuse_positions(transcriber.clone())?;
        let labelled = with_labels(transcriber.clone(), &metavariables(matcher.clone()));
        let (call, answer) = (quote!($#id:tt (#matcher)), quote!($#id { #labelled }));
        if batches::may_answer_all(&rules[..index], matcher, transcriber) {
            for_all.extend(quote!((@ __cube $#state:tt $(#call)+) => { #resume { $#state #minds_kinds $(#answer)+ } };));
        }
        for_first.extend(quote!((@ __cube $#state:tt #call $($#rest:tt)*) => { #resume { $#state #minds_kinds #answer } };));
    }
    let name = definition.ident.to_token_stream();
    let message = format!("no rule of `{name}!` takes the arguments of its call in this item");
    let mut definition = definition.clone();
    definition.mac.tokens = quote! {
        #for_all
        #for_first
        (@ __cube $($#rest:tt)*) => { ::core::compile_error! { #message } };
        #(#tokens)*
    };
    definition.attrs.push(syn::parse_quote!(#[allow(unused_macro_rules, meta_variable_misuse)]));
    Ok(definition)
}

/// Refuses the macros that tell where the outermost call is, which a twin is not called from.
fn refuse_positions(transcriber: TokenStream) -> syn::Result<()> {
    let tokens = Vec::from_iter(transcriber);
    tokens.iter().enumerate().try_for_each(|(index, token)| match (token, &tokens[index + 1..]) {
        (TokenTree::Group(group), _) => refuse_positions(group.stream()),
        (TokenTree::Ident(name), [bang, TokenTree::Group(_), ..])
            if is_symbol(bang, '!') && names::is_among(name, "line column file") =>
        {
            let message = format!("a `#[cube]` macro cannot use `{name}!`; pass it as an argument");
            Err(syn::Error::new(name.span(), message))
        }
        _ => Ok(()),
    })
}

/// The name and the kind of each `$name:kind` in a matcher.
fn metavariables(matcher: TokenStream) -> Vec<(Ident, String)> {
    let tokens = Vec::from_iter(matcher);
    let each =
        tokens.iter().enumerate().flat_map(|(index, token)| match (token, &tokens[..index]) {
            (TokenTree::Group(group), _) => metavariables(group.stream()),
            (TokenTree::Ident(kind), [.., dollar, TokenTree::Ident(name), _])
                if is_symbol(dollar, '$') =>
            {
                vec![(name.clone(), kind.to_string())]
            }
            _ => Vec::new(),
        });
    each.collect()
}

/// Whether one rule may take a fragment that another would not, but for its kind.
fn minds_kinds(rules: &[[TokenStream; 2]]) -> bool {
    let matchers = Vec::from_iter(rules.iter().map(|[matcher, _]| matcher));
    let kinds = matchers.iter().flat_map(|&matcher| metavariables(matcher.clone()));
    let mut kinds =
        kinds.map(|(_, kind)| kind).filter(|kind| kind != "ident" && kind != "lifetime");
    let has_several = kinds.next().is_some_and(|first| kinds.any(|other| other != first));
    has_several
        && (0..rules.len()).any(|index| !batches::is_only_match(&rules[..index], matchers[index]))
}

fn with_labels(transcriber: TokenStream, metavariables: &[(Ident, String)]) -> TokenStream {
    let mut labelled: Vec<TokenTree> = Vec::new();
    for token in transcriber {
        match token {
            TokenTree::Ident(name)
                if labelled.last().is_some_and(|last| is_symbol(last, '$'))
                    && let Some((_, kind)) =
                        metavariables.iter().find(|(known, _)| *known == name)
                    && fragments::KINDS.contains(&&**kind) =>
            {
                let dollar = labelled.pop();
                labelled.extend(fragments::labelled(kind, &quote!(#dollar #name)));
            }
            TokenTree::Group(group) => {
                let mut inner =
                    Group::new(group.delimiter(), with_labels(group.stream(), metavariables));
                inner.set_span(group.span());
                labelled.push(inner.into());
            }
            other => labelled.push(other),
        }
    }
    labelled.into_iter().collect()
}
