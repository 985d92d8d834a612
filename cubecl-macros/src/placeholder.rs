//! Whether host code can tell the placeholder of a `#[define]` from the type that it stands for.
//!
//! rustc compiles such a kernel once, for the placeholder, so its size and identity are what any
//! constant or `comptime!` would see. Code that names a type parameter is therefore refused when
//! that holds a placeholder. An associated constant is exempt if `#[cube]` has seen its definition
//! and found the same of that.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{Expr, ExprPath, Ident};

use crate::macros;
use crate::names::{self, Case, private, ungrouped};

/// std's macros that name no type by themselves.
const TRANSPARENT_MACROS: &str = "assert assert_eq assert_ne debug_assert debug_assert_eq \
    debug_assert_ne panic unreachable todo unimplemented format print println eprint eprintln dbg \
    vec matches cfg line column file stringify concat env module_path include_str include_bytes";

/// The constants of `Numeric` and `Float`, whose placeholder values stand for the real type's.
const NUMBER_CONSTANTS: &str = "ZERO ONE MIN MAX INFINITY NEG_INFINITY NAN EPSILON MIN_POSITIVE";

/// The type parameters around some host code.
#[derive(Clone, Default)]
pub struct TypeParams {
    /// With `Self`, if that depends on any.
    pub names: Vec<Ident>,
    /// Whether there is an `impl Trait` parameter too.
    pub has_anonymous: bool,
    /// The associated constants that the tests so far have asked about.
    constants: Vec<Ident>,
}

/// Expressions of type `bool`.
pub struct Tests {
    pub sees_placeholder: TokenStream,
    /// Whether there may be a placeholder for inference to bring in through the result.
    pub may_infer: TokenStream,
}

impl TypeParams {
    pub fn new(names: Vec<Ident>, has_anonymous: bool) -> Self {
        Self { names, has_anonymous, constants: Vec::new() }
    }

    /// The tests for some host code, unless it is plain that it needs none. Only `comptime!` can
    /// call the user's operators.
    pub fn tests(&mut self, code: &Expr, is_comptime: bool) -> Option<Tests> {
        if self.names.is_empty() && !self.has_anonymous {
            return None;
        }
        let mut finder = Finder { params: &self.names, is_comptime, found: Found::default() };
        finder.visit_expr(code);
        let Found { mut named, constructed, constants, runs_code, has_inferred } = finder.found;
        if runs_code {
            named.extend(constructed);
        }
        let private = private(Span::call_site());
        let holds = |ty: &dyn ToTokens| quote!(#private::holds_placeholder::<#ty>());
        let mut tests = Vec::from_iter(named.iter().map(|name| holds(name)));
        for (owner, path) in constants {
            let name = names::last(&path.path);
            let (holds, companion) = (holds(&owner), names::companion(&name));
            let is_passed_on = runs_code.then(|| quote!(|| #private::gives_placeholder(|| #path)));
            tests.push(quote!(#holds && (
                #private::constant_sees_placeholder(|| (*#private::never::<&mut #owner>()).#companion())
                #is_passed_on
            )));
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

    /// The items that the tests need in scope: companions for the constants that have none. They
    /// take `&mut self`, so that a real one comes first.
    pub fn fallbacks(&self) -> Option<TokenStream> {
        let private = private(Span::call_site());
        let companions = self.constants.iter().map(names::companion);
        (!self.constants.is_empty()).then(|| {
            quote! {
                trait CubeUnseen { #(fn #companions(&mut self) -> #private::Unseen { #private::Unseen })* }
                impl<CubeAny: ?::core::marker::Sized> CubeUnseen for CubeAny {}
            }
        })
    }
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
}

struct Finder<'a> {
    params: &'a [Ident],
    is_comptime: bool,
    found: Found,
}

impl Finder<'_> {
    fn among(&self, syntax: &impl ToTokens) -> Vec<Ident> {
        let tokens = syntax.to_token_stream();
        let is_named = |param: &&Ident| names::mentions(tokens.clone(), &|word| word == *param);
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

fn is_constructor(path: &ExprPath) -> bool {
    names::case(&names::last(&path.path)) == Case::Camel
}

impl Visit<'_> for Finder<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        self.found.runs_code |= match expr {
            Expr::Call(call) => {
                !matches!(ungrouped(&call.func), Expr::Path(path) if is_constructor(path))
            }
            Expr::MethodCall(_) => true,
            Expr::Binary(_)
            | Expr::Unary(_)
            | Expr::Index(_)
            | Expr::Field(_)
            | Expr::ForLoop(_) => self.is_comptime,
            _ => false,
        };
        visit::visit_expr(self, expr);
    }

    fn visit_expr_path(&mut self, path: &ExprPath) {
        let name = names::last(&path.path);
        let is_associated = path.qself.is_some() || path.path.segments.len() > 1;
        match names::case(&name) {
            Case::Camel => self.found.constructed.extend(self.among(path)),
            Case::Capitals if let Some(owner) = self.generic_owner(path) => {
                self.found.constants.push((owner, path.clone()));
            }
            case => {
                self.found.has_inferred |= case == Case::Capitals
                    && is_associated
                    && !names::is_among(&name, NUMBER_CONSTANTS);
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
        match macros::arguments(call) {
            // A type parameter is not hygienic, so a macro can name one that it was not given.
            _ if !names::is_among(&names::last(&call.path), TRANSPARENT_MACROS) => {
                self.found.named.extend_from_slice(self.params);
            }
            Ok(args) => args.iter().for_each(|arg| self.visit_expr(arg)),
            Err(_) => self.found.named.extend(self.among(&call.tokens)),
        }
    }

    fn visit_ident(&mut self, name: &Ident) {
        self.found.named.extend(self.among(name));
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}
