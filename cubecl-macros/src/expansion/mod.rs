//! Users' `macro_rules!`, which rustc expands for `#[cube]`.
//!
//! An attribute sees a macro's call and not its expansion. So `#[cube]` on a definition adds *twin*
//! rules, which hand their expansion back here together with the item that is waiting for it. The
//! item goes round that way until it has no calls left, and matching and hygiene are rustc's own.

mod calls;
mod fragments;
mod local;
mod rules;

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{Item, bracketed};

pub use calls::is_users;
pub use fragments::Fragments;
pub use local::bind_free_variables;
pub use rules::with_twins;

use crate::names;
use calls::Call;

/// The calls that one round offers to a macro: the first, and the others of the same macro.
fn is_in_round(first: &Call, call: &Call) -> bool {
    let path = |call: &Call| call.syntax.path.to_token_stream().to_string();
    path(first) == path(call)
        && first.local.as_ref().map(|it| it.0) == call.local.as_ref().map(|it| it.0)
}

/// Code that has rustc expand the next calls in an item, unless it has none.
pub fn request(
    item: &mut Item,
    options: &TokenStream,
    fragments: &Fragments,
) -> syn::Result<Option<TokenStream>> {
    let (mut first, mut arguments) = (None, Vec::new());
    calls::replace(item, &mut |call| {
        if is_in_round(first.get_or_insert_with(|| call.clone()), &call) {
            arguments.push(Group::new(Delimiter::Parenthesis, call.syntax.tokens));
        }
        None
    })?;
    let Some(Call { syntax, local }) = first else { return Ok(None) };

    // A macro without `#[cube]` has no rule for the `@`. With this span rustc's error is at the
    // user's call, and names the macro that it came from.
    let span = Span::call_site().located_at(names::last(&syntax.path).span());
    let (definition, path) = match local {
        Some((_, definition)) => local::hoisted(&definition)?,
        None => (quote!(), syntax.path.to_token_stream()),
    };
    let input = quote_spanned!(span=> @ __cube { [#options] [#fragments] #item });
    let calls =
        fragments.forward(&quote_spanned!(span=> #path!), &input, &quote!(#(_ #arguments)*));
    Ok(Some(quote!(#definition #calls)))
}

/// What the twin rules send back.
pub struct Reply {
    pub options: TokenStream,
    pub fragments: Fragments,
    item: Item,
    /// One for each of the round's first calls.
    expansions: Vec<TokenStream>,
}

impl Parse for Reply {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (state, options, known);
        syn::braced!(state in input);
        bracketed!(options in state);
        bracketed!(known in state);
        let (options, mut fragments) = (options.parse()?, known.parse::<Fragments>()?);
        let (item, mut expansions) = (state.parse()?, Vec::new());
        while !input.is_empty() {
            let (_, expansion, captured): (TokenTree, Group, Group) =
                (input.parse()?, input.parse()?, input.parse()?);
            fragments.learn(captured.stream());
            expansions.push(fragments.for_parsing(expansion.stream()));
        }
        Ok(Self { options, fragments, item, expansions })
    }
}

impl Reply {
    /// The items that the waiting one becomes, with the expansions in place of their calls.
    pub fn take_items(&mut self) -> syn::Result<Vec<Item>> {
        let mut expansions = self.expansions.clone().into_iter();
        if self.declares_items() {
            return Ok(syn::parse2::<syn::File>(expansions.collect())?.items);
        }
        let mut first = None;
        calls::replace(&mut self.item, &mut |call| {
            let is_answered = is_in_round(first.get_or_insert_with(|| call.clone()), &call);
            is_answered.then(|| expansions.next()).flatten()
        })?;
        Ok(vec![self.item.clone()])
    }

    /// Whether the item that waited was itself a macro's call, which is now answered.
    pub fn declares_items(&self) -> bool {
        matches!(self.item, Item::Macro(_)) && !self.expansions.is_empty()
    }
}
