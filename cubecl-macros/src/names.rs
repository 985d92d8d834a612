//! What the macro can tell from a name. It cannot resolve one, so it has rustc confirm each guess.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Expr, GenericParam, Generics, Ident, Path, Token, TypeParamBound,
    parse_quote_spanned,
};

/// The module that generated code calls, at a span.
pub fn private(span: Span) -> TokenStream {
    quote_spanned!(span=> ::cubecl::__private)
}

/// Silences the lints that generated code would raise, as it carries the user's spans.
pub fn quiet() -> TokenStream {
    quote! {
        #[allow(
            warnings, unused, deprecated_in_future, unreachable_code, nonstandard_style, overflowing_literals, missing_docs,
            unreachable_pub, unused_qualifications, unused_results, trivial_casts,
            trivial_numeric_casts, missing_debug_implementations, missing_copy_implementations,
            clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction
        )]
    }
}

/// A local of generated code, which the user's code cannot see.
pub fn local(name: &str) -> Ident {
    Ident::new(&format!("__cube_{name}"), Span::mixed_site())
}

/// As [`local`], where rustc is to point at the user's token and not at the attribute.
pub fn local_at(name: &str, span: Span) -> Ident {
    Ident::new(&format!("__cube_{name}"), span)
}

/// rustc's error for a missing companion quotes this name, so it is made to say what is missing.
pub fn companion(method: &Ident) -> Ident {
    format_ident!("cube_version_of_{}", method.unraw(), span = method.span())
}

pub fn conversion(constant: &Ident) -> Ident {
    format_ident!("cube_conversion_of_{}", constant.unraw(), span = constant.span())
}

pub fn lowering(method: &Ident) -> Ident {
    format_ident!("cube_lowering_of_{}", method.unraw(), span = method.span())
}

/// The line of a token, as a literal.
pub fn line(span: Span) -> u32 {
    span.unwrap().line() as u32
}

/// A line and a column.
pub type Position = (u32, usize);

pub fn position(span: Span) -> Position {
    (line(span), span.unwrap().column())
}

/// The text of some tokens, without the spacing that printing them again may change.
pub fn squeezed(tokens: &TokenStream) -> String {
    tokens.to_string().replace(char::is_whitespace, "")
}

pub fn is_symbol(token: &TokenTree, symbol: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == symbol)
}

/// Whether a token is or holds the `!` that a macro's call would have.
pub fn has_call(token: &TokenTree) -> bool {
    match token {
        TokenTree::Punct(punct) => punct.as_char() == '!',
        TokenTree::Group(group) => group.stream().into_iter().any(|inner| has_call(&inner)),
        _ => false,
    }
}

/// What a name is, by Rust's conventions.
#[derive(Clone, Copy, PartialEq)]
pub enum Case {
    /// A variable, function or module.
    Snake,
    /// A type or variant.
    Camel,
    /// A constant, or a type parameter or variant without lower-case letters.
    Capitals,
}

pub fn case(name: &Ident) -> Case {
    let name = name.unraw().to_string();
    if !name.trim_start_matches('_').starts_with(char::is_uppercase) {
        Case::Snake
    } else if name.contains(char::is_lowercase) {
        Case::Camel
    } else {
        Case::Capitals
    }
}

pub const PRIMITIVES: &str =
    "bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize e4m3 e5m2 f16 bf16 f32 f64";

pub const INTEGERS: &str = "i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize";

/// The last word of a type's path.
pub fn type_name(ty: &syn::Type) -> Option<Ident> {
    match ty {
        syn::Type::Group(group) => type_name(&group.elem),
        syn::Type::Path(ty) => Some(last(&ty.path)),
        _ => None,
    }
}

pub fn is_primitive(ty: &syn::Type) -> bool {
    matches!(ty, syn::Type::Path(path) if is_among(&last(&path.path), PRIMITIVES))
}

pub fn is_type(name: &Ident) -> bool {
    case(name) != Case::Snake || is_among(name, PRIMITIVES)
}

pub fn is_among(name: &Ident, words: &str) -> bool {
    let name = syn::ext::IdentExt::unraw(name);
    words.split_whitespace().any(|word| name == word)
}

/// Whether a path ends in one of the position constants.
pub fn is_position(path: &Path) -> bool {
    const FAMILIES: [&str; 5] = ["ABSOLUTE_POS", "CUBE_POS", "CUBE_COUNT", "CUBE_DIM", "UNIT_POS"];
    let name = last(path).to_string();
    let family = ["_X", "_Y", "_Z"].iter().find_map(|axis| name.strip_suffix(axis));
    FAMILIES.contains(&family.unwrap_or(&name))
        || is_among(&last(path), "PLANE_DIM PLANE_POS UNIT_POS_PLANE")
}

pub fn last(path: &Path) -> Ident {
    path.segments.last().map_or_else(|| local("nameless"), |segment| segment.ident.clone())
}

/// Takes the attribute of this name out of a list.
pub fn take_attribute(attributes: &mut Vec<Attribute>, name: &str) -> Option<Attribute> {
    let index = attributes.iter().position(|attribute| attribute.path().is_ident(name))?;
    Some(attributes.remove(index))
}

pub fn without_arguments(path: &Path) -> Path {
    let mut path = path.clone();
    path.segments.iter_mut().for_each(|segment| segment.arguments = syn::PathArguments::None);
    path
}

/// A path without its last segment.
pub fn parent(path: &Path) -> Path {
    let mut parent = path.clone();
    parent.segments.pop();
    parent.segments.pop_punct();
    parent
}

/// The expression inside any parentheses and invisible groups.
pub fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => ungrouped(&inner.expr),
        Expr::Group(inner) => ungrouped(&inner.expr),
        _ => expr,
    }
}

/// The type and const parameters, as arguments.
pub fn generic_arguments(generics: &Generics) -> Vec<&Ident> {
    let names = generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    names.collect()
}

/// `(a, (b, ()))`
pub fn list(items: impl DoubleEndedIterator<Item = impl ToTokens>) -> TokenStream {
    items.rfold(quote!(()), |tail, head| quote!((#head, #tail)))
}

/// An item that fails to compile unless a path means what a module of `cubecl_core::lower::probe::names`
/// has under an alias.
pub fn confirm(path: &Path, alias: &Ident, module: &str) -> TokenStream {
    let span = last(path).span();
    let path = without_arguments(path);
    let (private, module) = (private(span), Ident::new(module, span));
    let alias = Ident::new(&alias.to_string(), span);
    quote_spanned! {span=>
        #[allow(unused_imports, clippy::all, clippy::pedantic, clippy::restriction)]
        const _: () = {
            use #path as #alias;
            {
                use #private::#module::*;
                use #alias as _;
            }
        };
    }
}

/// As [`confirm`], for a trait or a derive of std's.
pub fn confirm_std(path: &Path, module: &str) -> TokenStream {
    confirm(path, &format_ident!("RenameOrUseStds{}", last(path)), module)
}

/// Whether a method is named like one of `Hasher`'s.
pub fn is_hashing(method: &Ident) -> bool {
    let name = method.to_string();
    let is_integer = |suffix: &str| INTEGERS.split(' ').any(|integer| integer == suffix);
    is_among(method, "finish write") || name.strip_prefix("write_").is_some_and(is_integer)
}

/// Whether a method is named like one of the operators' traits, which are not in std's prelude.
pub fn is_operator(method: &Ident) -> bool {
    const BINARY: &str = "add sub mul div rem bitand bitor bitxor shl shr";
    let name = method.to_string();
    let stem = name.strip_suffix("_assign").unwrap_or(&name);
    is_among(method, "neg not deref deref_mut index index_mut")
        || BINARY.split(' ').any(|operator| operator == stem)
}

const MIRRORED: &str = "Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not AddAssign \
        SubAssign MulAssign DivAssign RemAssign BitAndAssign BitOrAssign BitXorAssign ShlAssign \
        ShrAssign PartialEq PartialOrd Ord Clone Default From Into TryInto Iterator IntoIterator \
        DoubleEndedIterator ExactSizeIterator";

/// These are std's where they have an argument or a path, since users have traits of such names too.
const MIRRORED_IF_CLEAR: &str =
    "AsMut AsRef Extend FromIterator Hasher Index IndexMut RangeBounds TryFrom";

/// The trait that gives kernels a std trait's methods, if a path names such a std trait.
pub fn mirror(path: &Path) -> Option<Path> {
    mirror_in(path, quote!(mirror::bounds))
}

fn mirror_in(path: &Path, module: TokenStream) -> Option<Path> {
    let is_clear =
        path.segments.len() > 1 || path.segments.iter().any(|it| !it.arguments.is_empty());
    // Text and paths are for `comptime!`.
    let is_clear =
        is_clear && !mentions(path.to_token_stream(), &|word| is_among(word, "str Path OsStr"));
    mirror_among(path, MIRRORED, module.clone())
        .or_else(|| mirror_among(path, MIRRORED_IF_CLEAR, module).filter(|_| is_clear))
}

/// The mirror to implement beside an impl. Users' own traits are often called `Sum`, `Product` or
/// `Hasher`, so only an impl's methods show that it is of std's.
pub fn mirror_of_impl(item: &syn::ItemImpl) -> Option<Path> {
    let (path, _) = item.trait_.as_ref()?;
    let has = |names: &str, is_method: bool| {
        item.items.iter().any(|member| {
            matches!(member, syn::ImplItem::Fn(function) if is_among(&function.sig.ident, names)
                && function.sig.receiver().is_some() == is_method)
        })
    };
    let among = |traits| mirror_among(path, traits, quote!(mirror));
    mirror_in(path, quote!(mirror))
        .or_else(|| among("Deref DerefMut"))
        .or_else(|| among("Sum Product").filter(|_| has("sum product", false)))
        .or_else(|| among("Hasher").filter(|_| has("write", true) && has("finish", true)))
}

fn mirror_among(path: &Path, traits: &str, module: TokenStream) -> Option<Path> {
    const MODULES: &str = "core std ops cmp clone default convert iter hash";
    let mut segments = path.segments.iter().rev();
    let name = segments.next().filter(|segment| is_among(&segment.ident, traits))?;
    let private = private(name.ident.span());
    let is_std = segments.all(|segment| is_among(&segment.ident, MODULES));
    is_std.then(|| parse_quote_spanned!(name.ident.span()=> #private::#module::#name))
}

/// Adds its mirror beside each bound by a std trait, so that kernel code can use what it promises.
pub struct MirrorBounds;

impl MirrorBounds {
    pub fn extend(&mut self, bounds: &mut Punctuated<TypeParamBound, Token![+]>) {
        for mut bound in bounds.clone() {
            if let TypeParamBound::Trait(bound) = &mut bound {
                let Some(mirror) = mirror(&bound.path) else { continue };
                bound.path = mirror;
                // The std bound already fixes the associated types.
                if let Some(syn::PathArguments::AngleBracketed(arguments)) =
                    bound.path.segments.last_mut().map(|segment| &mut segment.arguments)
                {
                    let is_plain = |argument: &_| {
                        use syn::GenericArgument::{AssocType, Constraint};
                        !matches!(argument, AssocType(_) | Constraint(_))
                    };
                    arguments.args =
                        arguments.args.iter().filter(|a| is_plain(*a)).cloned().collect();
                }
                bounds.push(TypeParamBound::Trait(bound.clone()));
                if last(&bound.path) == "IntoIterator" {
                    let private = private(last(&bound.path).span());
                    bound.path = syn::parse_quote!(#private::mirror::Iterable);
                    bounds.push(TypeParamBound::Trait(bound.clone()));
                }
            }
        }
    }
}

impl VisitMut for MirrorBounds {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        visit_mut::visit_type_reference_mut(self, reference);
        // `&impl A + B` is ambiguous.
        if let syn::Type::ImplTrait(ty) = &*reference.elem
            && ty.bounds.len() > 1
        {
            *reference.elem = syn::parse_quote!((#ty));
        }
    }

    fn visit_type_param_mut(&mut self, param: &mut syn::TypeParam) {
        visit_mut::visit_type_param_mut(self, param);
        self.extend(&mut param.bounds);
    }

    fn visit_predicate_type_mut(&mut self, predicate: &mut syn::PredicateType) {
        visit_mut::visit_predicate_type_mut(self, predicate);
        self.extend(&mut predicate.bounds);
    }

    fn visit_type_impl_trait_mut(&mut self, ty: &mut syn::TypeImplTrait) {
        visit_mut::visit_type_impl_trait_mut(self, ty);
        self.extend(&mut ty.bounds);
    }
}

/// Whether any identifier in some tokens passes a test.
pub fn mentions(tokens: TokenStream, test: &impl Fn(&Ident) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => test(&ident),
        TokenTree::Group(group) => mentions(group.stream(), test),
        _ => false,
    })
}
