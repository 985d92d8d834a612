//! Users' `macro_rules!`, which rustc expands for `#[cube]`.
//!
//! An attribute sees a macro's call and not its expansion. So `#[cube]` on a definition adds *twin*
//! rules, which hand their expansion back here together with the item that is waiting for it. The
//! item goes round that way until it has no calls left, and matching and hygiene are rustc's own.

mod batches;
mod calls;
mod fragments;
mod local;
mod rules;

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{Item, LitBool};

pub use calls::is_users;
pub use fragments::{for_attribute, from_attribute};
pub use local::bind_free_variables;
pub use rules::with_twins;

use crate::names;
use calls::Call;
use fragments::{Forwarded, Forwarder};

/// The calls that one round offers to a macro: the first, and those that look like it.
fn is_in_round(first: &Call, call: &Call) -> bool {
    let outline = |Call { syntax, local }: &Call| {
        let path = syntax.path.to_token_stream().to_string();
        (path, local.as_ref().map(|(id, _)| *id), batches::outline(syntax.tokens.clone()))
    };
    outline(first) == outline(call)
}

fn round(item: &mut Item) -> syn::Result<Vec<Call>> {
    let mut round = Vec::new();
    calls::replace(item, &mut |call| {
        if round.first().is_none_or(|first| is_in_round(first, &call)) {
            round.push(call);
        }
        None
    })?;
    Ok(round)
}

/// Code that has rustc expand the next calls in an item, unless it has none.
pub fn request(item: &mut Item, options: &TokenStream) -> syn::Result<Option<TokenStream>> {
    let round = round(item)?;
    let Some(Call { syntax, local }) = round.first() else { return Ok(None) };
    // A macro without `#[cube]` has no rule for the `@`. With this span rustc's error is at the
    // user's call, and names the macro that it came from.
    let span = Span::call_site().located_at(names::last(&syntax.path).span());
    let (definition, path) = match local {
        Some((_, definition)) => local::hoisted(definition)?,
        None => (quote!(), syntax.path.to_token_stream()),
    };
    let arguments =
        round.iter().map(|call| Group::new(Delimiter::Parenthesis, call.syntax.tokens.clone()));
    let input = quote_spanned!(span=> @ __cube { [#options] #item });
    let calls = Forwarder::call(&quote_spanned!(span=> #path!), &input, &quote!(#(_ #arguments)*));
    Ok(Some(quote!(#definition #calls)))
}

/// What the twin rules send back.
pub struct Reply {
    pub options: TokenStream,
    item: Item,
    /// Whether the kinds of fragments can decide between the macro's rules.
    minds_kinds: bool,
    /// One for each of the round's first calls.
    expansions: Vec<TokenStream>,
}

impl Parse for Reply {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (state, options);
        syn::braced!(state in input);
        syn::bracketed!(options in state);
        let (options, item) = (options.parse()?, state.parse()?);
        let minds_kinds = input.parse::<Option<LitBool>>()?.is_some_and(|answer| answer.value);
        let mut expansions = Vec::new();
        while !input.is_empty() {
            let (_, expansion): (TokenTree, Group) = (input.parse()?, input.parse()?);
            expansions.push(expansion.stream());
        }
        Ok(Self { options, item, minds_kinds, expansions })
    }
}

impl Reply {
    /// Whether the item that waited was itself a macro's call, which is now answered.
    pub fn declares_items(&self) -> bool {
        matches!(self.item, Item::Macro(_)) && !self.expansions.is_empty()
    }

    /// The items that the waiting one becomes, with the expansions in place of their calls.
    pub fn items(&self) -> syn::Result<Vec<Item>> {
        let (mut item, mut expansions) = (self.item.clone(), Vec::new());
        for (call, expansion) in round(&mut item)?.into_iter().zip(&self.expansions) {
            if let Some(span) =
                fragments::first_unknown(call.syntax.tokens.clone()).filter(|_| self.minds_kinds)
            {
                let message = "`#[cube]` cannot tell what kind of fragment this is, which could choose \
                               between rules; put `#[cube]` on the macro that captured it, and on its call";
                return Err(syn::Error::new(span, message));
            }
            let mut forwarded = Forwarded::default();
            forwarded.add(call.syntax.tokens);
            expansions.push(forwarded.unlabelled(expansion.clone(), false));
        }
        if self.declares_items() {
            return Ok(syn::parse2::<syn::File>(expansions.into_iter().collect())?.items);
        }
        let (mut first, mut expansions) = (None, expansions.into_iter());
        calls::replace(&mut item, &mut |call| {
            let is_answered = is_in_round(first.get_or_insert_with(|| call.clone()), &call);
            is_answered.then(|| expansions.next()).flatten()
        })?;
        Ok(vec![item])
    }
}
