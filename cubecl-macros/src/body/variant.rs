//! Structs and variants by name. `cubecl_core::lower::probe::variant` explains their witnesses.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{ExprCall, ExprPath, ExprStruct, Ident, Pat, Path};

use super::{Both, Translator, member_name, without_expectation};
use crate::names::{self, Case, local};

impl Translator<'_> {
    /// Whether the last name of a path may be an alias.
    fn is_imported(&self, path: &Path) -> bool {
        let mut names = path.segments.iter().rev().map(|segment| &segment.ident);
        let (name, parent) = (names.next(), names.next());
        self.is_confirmed
            && name.is_some_and(|name| name != "Self")
            && !parent.is_some_and(names::is_type)
    }

    /// The `Name` of a struct or variant.
    pub(super) fn name(&self, path: &Path, witness: Option<u32>) -> TokenStream {
        let text = names::last(path).unraw().to_string();
        match witness {
            Some(site) => quote!(Name::Imported(#text, Some(#site))),
            None if self.is_imported(path) => quote!(Name::Imported(#text, None)),
            None => quote!(Name::Exact(#text)),
        }
    }

    fn borrowed_site(&mut self, probe: &Ident, question: &str) -> u32 {
        let question = Ident::new(question, probe.span());
        self.add_site(quote_spanned!(probe.span()=> (&#probe).#question()))
    }

    /// A path in camel case, as a value.
    pub(super) fn named_value(&mut self, path: &ExprPath) -> Both {
        // Even through a type, the path may be a constant's.
        let span = names::last(&path.path).span();
        let probe = self.probe(span, if self.is_confirmed { "two" } else { "one" });
        let site = self.borrowed_site(&probe, "named_value");
        let witness = self.is_confirmed.then(|| self.borrowed_site(&probe, "unit_variant"));
        let dead = match self.is_confirmed {
            true => quote_spanned!(span=> #probe.unit(|| #path)),
            false => quote_spanned!(span=> #probe.first(#path)),
        };
        let name = self.name(&path.path, witness);
        Both { dead: without_expectation(&dead), tree: quote!(Expr::Named(#site, #name)) }
    }

    /// A value of the type that a path goes through, which fails to compile if that is a module.
    pub(super) fn of_parent(&self, path: &Path) -> Option<TokenStream> {
        let parent = names::parent(path);
        let is_type = self.is_confirmed && !self.is_imported(path) && !parent.segments.is_empty();
        let span = names::last(path).span();
        (is_type && !parent.is_ident("Self"))
            .then(|| quote_spanned!(span=> #parent::cube_expects_a_type()))
    }

    pub(super) fn constructor_call(&mut self, path: &ExprPath, call: &ExprCall) -> Both {
        let ((args, trees), span) =
            (self.arguments(&call.args, true), names::last(&path.path).span());
        let (probe, args) =
            (self.probe(span, "two"), quote_spanned!(call.paren_token.span=> (#(#args),*)));
        let (site, name) = (self.site(&probe, "constructor", span), self.name(&path.path, None));
        let fields = (0..trees.len()).map(|index| index.to_string());
        Both {
            dead: quote_spanned!(span=> #probe.first(#probe.second(#path)#args)),
            tree: quote!(Expr::Construct(#site, #name, &[#((#fields, #trees)),*], None)),
        }
    }

    pub(super) fn struct_literal(&mut self, literal: &ExprStruct) -> Both {
        let values = Vec::from_iter(literal.fields.iter().map(|field| &field.expr));
        let (values, trees) = self.fields(&values, Self::coerced);
        let members = literal.fields.iter().map(|field| &field.member);
        let names = members.clone().map(member_name);
        let base = literal.rest.as_ref().map(|base| self.expr(base));
        let dead_base = base.as_ref().map(|Both { dead, .. }| quote!(..#dead));
        let (path, span) = (&literal.path, names::last(&literal.path).span());
        // Only a struct can have a base.
        let needs_witness = self.is_imported(path) && base.is_none();
        let probe = self.probe(span, if needs_witness { "two" } else { "one" });
        let site = self.site(&probe, "shape", span);
        let witness = needs_witness.then(|| self.borrowed_site(&probe, "struct_variant"));
        let receiver = match needs_witness {
            true => matcher(&probe, path),
            false if let Some(value) = self.of_parent(path) => {
                quote!(({ #probe.first_ref(#value); #probe }))
            }
            false => probe.to_token_stream(),
        };
        let (name, base) = (self.name(path, witness), Both::optional(base.as_ref()));
        Both {
            dead: quote_spanned!(span=> #receiver.first(#path { #(#members: #values,)* #dead_base })),
            tree: quote!(Expr::Construct(#site, #name, &[#((#names, #trees)),*], #base)),
        }
    }

    /// What some patterns are matched against, with a witness for each imported name in them.
    pub(super) fn scrutinee(&mut self, value: Both, patterns: &[&Pat], is_refutable: bool) -> Both {
        let holes = patterns.iter().flat_map(|pattern| self.holes(pattern, is_refutable));
        let (scrutinee, Both { dead, tree }) = (local("scrutinee"), value);
        let mut checks = Vec::new();
        for (outer, pattern) in Vec::from_iter(holes) {
            let witness = self.witness(pattern);
            checks.push(quote!(if let #outer = *#scrutinee { #witness }));
        }
        Both { dead: inspected(&dead, &checks, patterns), tree }
    }

    /// As [`Self::scrutinee`], for patterns whose literals may decide the value's type.
    pub(super) fn matched(&mut self, mut value: Both, patterns: &[&Pat]) -> Both {
        if let Some(span) = super::plain::open_pattern(patterns).filter(|_| self.is_confirmed) {
            let (probe, scrutinee) = (self.probe(span, "one"), local("scrutinee"));
            self.source(span, &probe);
            value.dead = inspected(&value.dead, &[quote!(#probe.first_ref(#scrutinee);)], patterns);
        }
        self.scrutinee(value, patterns, true)
    }

    /// Statements that identify the variant of a pattern, given the value that it matches.
    fn witness(&mut self, pattern: &Pat) -> TokenStream {
        let Some(path) = path_of(pattern) else { return quote!() };
        let (span, matched) = (names::last(&path).span(), local("matched"));
        if let Some(value) = self.of_parent(&path) {
            let private = names::private(span);
            return quote!(#private::same_type(#value, &#matched););
        }
        let (probe, private) = (self.probe(span, "two"), names::private(span));
        let (identify, site) = match pattern {
            Pat::TupleStruct(tuple) => {
                let args = tuple.elems.iter().map(|_| quote!(#private::never()));
                let identify = match tuple.elems.iter().any(|field| matches!(field, Pat::Rest(_))) {
                    true => quote_spanned!(span=> #probe.any_constructor(#path)),
                    false => quote_spanned!(span=> #probe.first(#probe.second(#path)(#(#args),*))),
                };
                (identify, self.site(&probe, "tuple_variant", span))
            }
            Pat::Struct(_) => {
                (matcher(&probe, &path), self.borrowed_site(&probe, "struct_variant"))
            }
            _ => (
                quote_spanned!(span=> #probe.unit(|| #path)),
                self.borrowed_site(&probe, "unit_variant"),
            ),
        };
        self.witnesses.insert(pattern, site);
        quote_spanned!(span=> #identify; #probe.first_ref(&#matched);)
    }

    /// Each pattern in this one with an imported name, and a pattern that binds only what it matches.
    fn holes<'p>(&self, pattern: &'p Pat, is_refutable: bool) -> Vec<(TokenStream, &'p Pat)> {
        let within = |inner: &'p Pat, wrap: &dyn Fn(TokenStream) -> TokenStream| {
            let holes = self.holes(inner, is_refutable).into_iter();
            Vec::from_iter(holes.map(|(hole, found)| (wrap(hole), found)))
        };
        let among = |parts: Vec<&'p Pat>, wrap: &dyn Fn(TokenStream) -> TokenStream| {
            let blanks = Vec::from_iter(
                parts.iter().map(|part| if is_rest(part) { quote!(..) } else { quote!(_) }),
            );
            let each = parts.iter().enumerate().flat_map(|(index, part)| {
                let (before, after) = (&blanks[..index], &blanks[index + 1..]);
                within(part, &|hole| wrap(quote!(#(#before,)* #hole, #(#after),*)))
            });
            Vec::from_iter(each)
        };
        let mut holes = match pattern {
            Pat::Ident(binding) => {
                binding.subpat.iter().flat_map(|(_, inner)| within(inner, &|hole| hole)).collect()
            }
            Pat::Guard(syn::PatGuard { pat, .. })
            | Pat::Paren(syn::PatParen { pat, .. })
            | Pat::Type(syn::PatType { pat, .. }) => within(pat, &|hole| hole),
            Pat::Or(or) => or.cases.iter().flat_map(|case| within(case, &|hole| hole)).collect(),
            Pat::Reference(syn::PatReference { mutability, pat, .. }) => {
                within(pat, &|hole| quote!(&#mutability (#hole)))
            }
            Pat::Tuple(tuple) => among(tuple.elems.iter().collect(), &|parts| quote!((#parts))),
            Pat::Slice(slice) => among(slice.elems.iter().collect(), &|parts| quote!([#parts])),
            Pat::TupleStruct(syn::PatTupleStruct { path, elems, .. }) => {
                among(elems.iter().collect(), &|parts| quote!(#path(#parts)))
            }
            Pat::Struct(syn::PatStruct { path, fields, .. }) => {
                let each = fields.iter().flat_map(|syn::FieldPat { member, pat, .. }| {
                    within(pat, &|hole| quote!(#path { #member: #hole, .. }))
                });
                each.collect()
            }
            _ => Vec::new(),
        };
        let is_doubtful = |path: &Path| self.is_imported(path) || self.of_parent(path).is_some();
        let is_binding = !is_refutable && matches!(pattern, Pat::Ident(_));
        if let Some(path) = path_of(pattern).filter(|path| is_doubtful(path) && !is_binding) {
            let matched = local("matched");
            holes.push((quote!(#matched @ #path { .. }), pattern));
        }
        holes
    }
}

/// Gives a probe a closure that tests for the variant at a path, and gives the probe back.
fn matcher(probe: &Ident, path: &Path) -> TokenStream {
    let value = local("value");
    quote_spanned!(probe.span()=> #probe.matcher(|#value| match *#value { #path { .. } => true, _ => false }))
}

/// The struct or variant that a refutable pattern names.
pub(super) fn path_of(pattern: &Pat) -> Option<Path> {
    let path = match pattern {
        Pat::TupleStruct(syn::PatTupleStruct { path, .. })
        | Pat::Struct(syn::PatStruct { path, .. }) => {
            return Some(path.clone());
        }
        Pat::Path(path) => path.path.clone(),
        Pat::Ident(syn::PatIdent {
            by_ref: None, mutability: None, subpat: None, ident, ..
        }) => ident.clone().into(),
        _ => return None,
    };
    Some(path).filter(|path| names::case(&names::last(path)) == Case::Camel)
}

/// `..` or `name @ ..`
pub(super) fn is_rest(pattern: &Pat) -> bool {
    match pattern {
        Pat::Ident(binding) => binding.subpat.as_ref().is_some_and(|(_, inner)| is_rest(inner)),
        other => matches!(other, Pat::Rest(_)),
    }
}

fn has_slice(pattern: &Pat) -> bool {
    super::pattern::any_inside(pattern, &|inner| matches!(inner, Pat::Slice(_)))
}

/// A value to match, after statements that see a reference to it as `scrutinee`.
pub(super) fn inspected(
    value: &TokenStream,
    checks: &[TokenStream],
    patterns: &[&Pat],
) -> TokenStream {
    let scrutinee = local("scrutinee");
    match patterns.iter().any(|pattern| has_slice(pattern)) {
        _ if checks.is_empty() => quote!((#value)),
        true => quote!((*{ let #scrutinee = &(#value); #(#checks)* #scrutinee })),
        // Only a value, and no place behind a reference, can leave out uninhabited variants.
        false => quote!(({ let #scrutinee = &(#value); #(#checks)* *#scrutinee })),
    }
}
