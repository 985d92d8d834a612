//! `#[cfg]` and `#[cfg_attr]` inside an item.
//!
//! A macro cannot evaluate a predicate. So the item is written out twice, as it is when its first
//! predicate holds and when it does not, and rustc keeps one copy and expands `#[cube]` on it again.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Item, Meta, Token, parse_quote};

use crate::{expansion, host, names};

/// The two copies of an item that has a predicate. Without one, only removes what is disabled.
pub fn split(item: &mut Item, options: &TokenStream) -> Option<TokenStream> {
    if !mentions_cfg(item.to_token_stream()) {
        return None;
    }
    let mut finder = Resolver { predicate: None, holds: None };
    finder.visit_item_mut(item);
    let predicate = finder.predicate?;
    let [enabled, disabled] = [true, false].map(|holds| {
        let mut copy = item.clone();
        Resolver { predicate: Some(predicate.clone()), holds: Some(holds) }
            .visit_item_mut(&mut copy);
        expansion::for_attribute(quote!(#[::cubecl::prelude::cube(#options)] #copy))
    });
    Some(quote!(#[cfg(#predicate)] #enabled #[cfg(not(#predicate))] #disabled))
}

fn mentions_cfg(tokens: TokenStream) -> bool {
    names::mentions(tokens, &|word| word == "cfg" || word == "cfg_attr")
}

/// Applies one predicate. Until it has one, it looks for the first.
struct Resolver {
    predicate: Option<TokenStream>,
    holds: Option<bool>,
}

/// The predicate that never holds, which marks what is to be removed.
const NEVER: &str = "any()";

fn spelling(tokens: &TokenStream) -> String {
    tokens.to_string().replace(" (", "(")
}

/// The predicate of a `cfg` or a `cfg_attr`, and the attributes that the latter applies.
fn parse(attribute: &Attribute) -> Option<(TokenStream, Option<Vec<Meta>>)> {
    let applies = attribute.path().is_ident("cfg_attr");
    if !applies && !attribute.path().is_ident("cfg") {
        return None;
    }
    let parser = |input: ParseStream| {
        let mut predicate = TokenStream::new();
        while !input.is_empty() && input.parse::<Option<Token![,]>>()?.is_none() {
            predicate.extend([input.parse::<proc_macro2::TokenTree>()?]);
        }
        let applied = Punctuated::<Meta, Token![,]>::parse_terminated(input)?;
        Ok((predicate, applies.then(|| applied.into_iter().collect())))
    };
    attribute.parse_args_with(parser).ok()
}

fn is_enabled(node: &impl ToTokens) -> bool {
    let leading = |input: ParseStream| {
        let attributes = Attribute::parse_outer(input)?;
        input.parse::<TokenStream>().map(|_| attributes)
    };
    let attributes = leading.parse2(node.to_token_stream()).unwrap_or_default();
    let is_never =
        |(predicate, applied): (_, Option<_>)| applied.is_none() && spelling(&predicate) == NEVER;
    !attributes.iter().filter_map(parse).any(is_never)
}

/// For each kind of node, the list in it whose entries `#[cfg]` can remove.
macro_rules! lists {
    ($($visit:ident $node:ident $list:ident,)*) => {$(
        fn $visit(&mut self, node: &mut syn::$node) {
            visit_mut::$visit(self, node);
            if !node.$list.iter().all(is_enabled) {
                node.$list = std::mem::take(&mut node.$list).into_iter().filter(is_enabled).collect();
            }
        }
    )*};
}

impl VisitMut for Resolver {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        for attribute in std::mem::take(attributes) {
            let Some((predicate, applied)) = parse(&attribute) else {
                attributes.push(attribute);
                continue;
            };
            let holds = match spelling(&predicate) {
                own if own == NEVER => Some(false),
                own => {
                    let wanted = self.predicate.get_or_insert(predicate);
                    self.holds.filter(|_| own == spelling(wanted))
                }
            };
            match (holds, applied) {
                (None, _) => attributes.push(attribute),
                (Some(true), Some(applied)) => attributes.extend(
                    applied.into_iter().map(|meta| Attribute { meta, ..attribute.clone() }),
                ),
                (Some(false), None) => {
                    attributes.push(Attribute { meta: parse_quote!(cfg(any())), ..attribute });
                }
                (Some(true), None) | (Some(false), Some(_)) => {}
            }
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        if mentions_cfg(call.tokens.clone()) {
            host::visit_arguments(self, call);
        }
    }

    lists! {
        visit_block_mut Block stmts,
        visit_expr_array_mut ExprArray elems,
        visit_expr_call_mut ExprCall args,
        visit_expr_closure_mut ExprClosure inputs,
        visit_expr_match_mut ExprMatch arms,
        visit_expr_method_call_mut ExprMethodCall args,
        visit_expr_struct_mut ExprStruct fields,
        visit_expr_tuple_mut ExprTuple elems,
        visit_fields_named_mut FieldsNamed named,
        visit_fields_unnamed_mut FieldsUnnamed unnamed,
        visit_generics_mut Generics params,
        visit_item_enum_mut ItemEnum variants,
        visit_item_impl_mut ItemImpl items,
        visit_item_trait_mut ItemTrait items,
        visit_pat_struct_mut PatStruct fields,
        visit_signature_mut Signature inputs,
    }
}
