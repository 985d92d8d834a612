//! Whether host code can tell the placeholder of a `#[define]` from the type that it stands for.
//!
//! rustc compiles such a kernel once, for the placeholder, so its size and identity are what any
//! constant or `comptime!` would see. Code that names a type parameter is therefore refused when
//! that holds a placeholder. An associated constant is exempt if `#[cube]` has seen its definition
//! and found the same of that.

use proc_macro2::{Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::{Expr, ExprPath, Ident};

use crate::macros;
use crate::names::{self, Case, private, ungrouped};

/// The constants of `Numeric` and `Float`, whose placeholder values stand for the real type's.
const NUMBER_CONSTANTS: &str = "ZERO ONE MIN MAX INFINITY NEG_INFINITY NAN EPSILON MIN_POSITIVE";

/// The type parameters around some host code.
#[derive(Clone, Default)]
pub struct TypeParams {
    /// With `Self`, if that depends on any.
    pub names: Vec<Ident>,
    /// Whether there is an `impl Trait` parameter too.
    pub has_anonymous: bool,
    /// The name of the type whose impl this is.
    own_type: Option<Ident>,
    /// The associated constants that the tests so far have asked about.
    constants: Vec<Ident>,
    /// Items that confirm the macros which those tests took for std's.
    confirmations: TokenStream,
}

/// Expressions of type `bool`.
pub struct Tests {
    pub sees_placeholder: TokenStream,
    /// Whether there may be a placeholder for inference to bring in through the result.
    pub may_infer: TokenStream,
}

impl TypeParams {
    pub fn new(names: Vec<Ident>, has_anonymous: bool, own_type: Option<Ident>) -> Self {
        Self { names, has_anonymous, own_type, ..Self::default() }
    }

    /// The tests for some host code, unless it is plain that it needs none. Only `comptime!` can
    /// call the user's operators.
    pub fn tests(&mut self, code: &Expr, is_comptime: bool) -> Option<Tests> {
        if self.names.is_empty() && !self.has_anonymous {
            return None;
        }
        let mut finder = Finder {
            params: &self.names,
            own_type: self.own_type.as_ref(),
            is_comptime,
            found: Found::default(),
        };
        finder.visit_expr(code);
        let Found { mut named, constructed, constants, runs_code, has_inferred, confirmations } =
            finder.found;
        self.confirmations.extend(confirmations);
        if runs_code {
            named.extend(constructed);
        }
        let private = private(Span::call_site());
        let holds = |ty: &dyn ToTokens| quote!(#private::holds_placeholder::<#ty>());
        let mut tests = Vec::from_iter(named.iter().map(|name| holds(name)));
        for (owner, path) in constants {
            let name = names::last(&path.path);
            let (holds, sees) = (holds(&owner), definition_sees(&owner, &path));
            let is_passed_on = runs_code.then(|| quote!(|| #private::gives_placeholder(|| #path)));
            tests.push(quote!(#holds && (#sees #is_passed_on)));
            if !self.constants.contains(&name) {
                self.constants.push(name);
            }
        }
        let (any, has_anonymous) = (self.names.iter().map(|name| holds(name)), self.has_anonymous);
        let may_infer = (runs_code || has_inferred).then(|| quote!(#has_anonymous #(|| #any)*));
        (!tests.is_empty() || may_infer.is_some()).then(|| Tests {
            sees_placeholder: quote!(false #(|| #tests)*),
            may_infer: may_infer.unwrap_or(quote!(false)),
        })
    }

    /// If some code is an associated constant of a generic type, a search for its `Conversion`.
    pub fn conversion(&self, code: &Expr) -> Option<TokenStream> {
        let Expr::Path(path) = code else { return None };
        let finder = Finder {
            params: &self.names,
            own_type: None,
            is_comptime: false,
            found: Found::default(),
        };
        let (owner, name) = (finder.generic_owner(path)?, names::last(&path.path));
        let (private, method) = (private(name.span()), names::conversion(&name));
        self.constants
            .contains(&name)
            .then(|| quote!(|| (*#private::never::<&mut #owner>()).#method()))
    }

    /// The items that the tests need in scope: companions for the constants that have none. They
    /// take `&mut self`, so that a real one comes first.
    pub fn fallbacks(&self) -> TokenStream {
        let private = private(Span::call_site());
        let companions = self.constants.iter().map(names::companion);
        let conversions = self.constants.iter().map(names::conversion);
        let unseen = (!self.constants.is_empty()).then(|| {
            quote! {
                trait CubeUnseen { #(fn #companions(&mut self) -> #private::Companion<#private::Direct, (), #private::Unseen> { #private::never() })*
                    #(fn #conversions(&mut self) {})* }
                impl<CubeAny: ?::core::marker::Sized> CubeUnseen for CubeAny {}
            }
        });
        let confirmations = &self.confirmations;
        quote!(#unseen #confirmations)
    }
}

/// The test of an associated constant's definition. As for a method, a lint confirms that no
/// inherent constant hides the trait's whose companion is found.
fn definition_sees(owner: &TokenStream, path: &ExprPath) -> TokenStream {
    let name = names::last(&path.path);
    let (span, method) = (name.span(), names::companion(&name));
    let private = private(span);
    let qualifier =
        path.qself.as_ref().filter(|qself| qself.position + 1 == path.path.segments.len());
    let qualifier = match qualifier
        .and_then(|qself| path.path.segments.iter().take(qself.position).next_back())
    {
        Some(segment) => {
            let text = segment.ident.to_string();
            quote!(::core::option::Option::Some(#text))
        }
        None => quote!(::core::option::Option::None),
    };
    let hidden = format!(
        "an inherent `{name}` without `#[cube]` hides the trait's; put `#[cube]` on its impl"
    );
    let search = quote_spanned!(span=> (*#private::never::<&mut #owner>()).#method());
    quote_spanned! {span=> #private::constant_sees_placeholder::<#owner, _, _>(|| {
        #[deny(unfulfilled_lint_expectations)]
        #[expect(deprecated_in_future, reason = #hidden)]
        {
            use #private::std_traits::*;
            let _ = #path;
            #search.cube_vouch();
        }
        #search
    }, #qualifier)}
}

#[derive(Default)]
struct Found {
    named: Vec<Ident>,
    /// The parameters that only a constructor's path names.
    constructed: Vec<Ident>,
    /// Each associated constant whose type names a parameter, and that type.
    constants: Vec<(TokenStream, ExprPath)>,
    /// Whether values are handed to code that is not seen here.
    runs_code: bool,
    /// Whether there is an associated constant whose type may be left to inference.
    has_inferred: bool,
    confirmations: TokenStream,
}

struct Finder<'a> {
    params: &'a [Ident],
    own_type: Option<&'a Ident>,
    is_comptime: bool,
    found: Found,
}

impl Finder<'_> {
    fn among(&self, syntax: &impl ToTokens) -> Vec<Ident> {
        let tokens = syntax.to_token_stream();
        // A type parameter is not hygienic, so a macro can name one that it was not given.
        let has_macro = tokens.to_string().contains('!');
        let is_named = |param: &&Ident| has_macro || starts_a_path(tokens.clone(), param);
        self.params.iter().filter(is_named).cloned().collect()
    }

    /// The type that an associated constant belongs to, if only that names a parameter.
    fn generic_owner(&self, path: &ExprPath) -> Option<TokenStream> {
        let parent = names::parent(&path.path);
        let owner = match &path.qself {
            Some(qself)
                if qself.position == parent.segments.len() && self.among(&parent).is_empty() =>
            {
                qself.ty.to_token_stream()
            }
            Some(qself) if qself.position < parent.segments.len() => {
                ExprPath { path: parent, ..path.clone() }.into_token_stream()
            }
            Some(_) => return None,
            None => parent.into_token_stream(),
        };
        Some(owner).filter(|owner| !self.among(owner).is_empty())
    }
}

/// Whether some tokens have a name other than after `::`, where it is no type parameter.
fn starts_a_path(tokens: TokenStream, name: &Ident) -> bool {
    let tokens = Vec::from_iter(tokens);
    tokens.iter().enumerate().any(|(index, token)| match token {
        TokenTree::Ident(word) => word == name && !matches!(&tokens[..index], [.., TokenTree::Punct(first), TokenTree::Punct(second)]
            if first.as_char() == ':' && first.spacing() == Spacing::Joint && second.as_char() == ':'),
        TokenTree::Group(group) => starts_a_path(group.stream(), name),
        _ => false,
    })
}

fn is_constructor(path: &ExprPath) -> bool {
    let name = names::last(&path.path);
    path.path.get_ident().is_some() && names::case(&name) != Case::Snake
        || names::is_among(&name, "None PhantomData Some")
}

impl Visit<'_> for Finder<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        self.found.runs_code |= match expr {
            Expr::Call(call) => {
                // Any other name may be a function's, whatever its case.
                let is_known = |name: &Ident| {
                    names::is_among(name, "Self Some") || Some(name) == self.own_type
                };
                !matches!(ungrouped(&call.func), Expr::Path(path) if path.path.get_ident().is_some_and(is_known))
            }
            Expr::MethodCall(_) => true,
            Expr::Binary(_)
            | Expr::Unary(_)
            | Expr::Index(_)
            | Expr::Field(_)
            | Expr::Reference(_)
            | Expr::Try(_)
            | Expr::ForLoop(_) => self.is_comptime,
            _ => false,
        };
        visit::visit_expr(self, expr);
    }

    fn visit_expr_path(&mut self, path: &ExprPath) {
        let name = names::last(&path.path);
        let is_associated = path.qself.is_some() || path.path.segments.len() > 1;
        match names::case(&name) {
            _ if is_constructor(path) => self.found.constructed.extend(self.among(path)),
            Case::Capitals if let Some(owner) = self.generic_owner(path) => {
                self.found.constants.push((owner, path.clone()));
            }
            case => {
                let is_numbers = path.qself.is_none()
                    && path.path.segments.len() == 2
                    && names::is_among(&path.path.segments[0].ident, "In Out")
                    && names::is_among(&name, NUMBER_CONSTANTS);
                self.found.has_inferred |= case != Case::Snake && is_associated && !is_numbers;
                self.found.named.extend(self.among(path));
            }
        }
    }

    fn visit_expr_struct(&mut self, literal: &syn::ExprStruct) {
        self.found.constructed.extend(self.among(&literal.path));
        let values = literal.fields.iter().map(|field| &field.expr).chain(literal.rest.as_deref());
        values.for_each(|value| self.visit_expr(value));
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.found.runs_code = true;
        let name = names::last(&call.path);
        if names::is_among(&name, macros::TAKING_VALUES) {
            self.found.confirmations.extend(macros::confirmation(call));
        } else if !names::is_among(&name, macros::LITERALS) {
            self.found.named.extend_from_slice(self.params);
        }
        match macros::arguments(call) {
            Ok(args) => args.iter().for_each(|arg| self.visit_expr(arg)),
            Err(_) => self.found.named.extend(self.among(&call.tokens)),
        }
    }

    fn visit_ident(&mut self, name: &Ident) {
        self.found.named.extend(self.among(name));
    }

    /// Only a macro among items can name the parameters.
    fn visit_item(&mut self, item: &syn::Item) {
        if matches!(item, syn::Item::Macro(_)) {
            self.found.named.extend_from_slice(self.params);
        }
    }
}
