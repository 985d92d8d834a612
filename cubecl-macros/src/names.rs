//! What the macro can tell from a name. It cannot resolve one, so a wrong guess fails to compile.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Ident, Path, Token, TypeParamBound, parse_quote_spanned};

/// The module that generated code calls, at a span.
pub fn private(span: Span) -> TokenStream {
    quote_spanned!(span=> ::cubecl::__private)
}

/// Silences the lints that generated code would raise, as it carries the user's spans.
pub fn quiet() -> TokenStream {
    quote! {
        #[allow(
            warnings, unused, unreachable_code, nonstandard_style, overflowing_literals, missing_docs,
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

/// rustc's error for a missing companion quotes this name, so it is made to say what is missing.
pub fn companion(method: &Ident) -> Ident {
    format_ident!("cube_version_of_{}", method.unraw(), span = method.span())
}

pub fn lowering(method: &Ident) -> Ident {
    format_ident!("cube_lowering_of_{}", method.unraw(), span = method.span())
}

/// The line of a token, as a literal.
pub fn line(span: Span) -> u32 {
    span.unwrap().line() as u32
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

pub const PRIMITIVES: &str = "bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64";

pub fn is_type(name: &Ident) -> bool {
    case(name) != Case::Snake || is_among(name, PRIMITIVES)
}

pub fn is_among(name: &Ident, words: &str) -> bool {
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

/// The `#[cfg]`s of an item, which whatever is generated for it must share.
pub fn cfgs(attributes: &[Attribute]) -> TokenStream {
    let cfgs = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote!(#(#cfgs)*)
}

/// The trait that gives kernels a std trait's methods, if a path names such a std trait.
pub fn mirror(path: &Path) -> Option<Path> {
    const TRAITS: &str = "Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not AddAssign \
        SubAssign MulAssign DivAssign RemAssign BitAndAssign BitOrAssign BitXorAssign ShlAssign \
        ShrAssign PartialEq PartialOrd Ord Clone Default From Into Iterator IntoIterator \
        DoubleEndedIterator ExactSizeIterator";
    mirror_among(path, TRAITS)
}

/// As [`mirror`], for an impl. Users' own traits and types are often called `Sum` or `Product`, so
/// only an impl's method shows that it is of std's.
pub fn mirror_of_impl(item: &syn::ItemImpl) -> Option<Path> {
    let (path, _) = item.trait_.as_ref()?;
    let is_stds_method = |member: &syn::ImplItem| {
        matches!(member, syn::ImplItem::Fn(method) if is_among(&method.sig.ident, "sum product")
            && method.sig.receiver().is_none())
    };
    let total = || mirror_among(path, "Sum Product");
    mirror(path).or_else(|| total().filter(|_| item.items.iter().any(is_stds_method)))
}

fn mirror_among(path: &Path, traits: &str) -> Option<Path> {
    const MODULES: &str = "core std ops cmp clone default convert iter";
    let mut segments = path.segments.iter().rev();
    let name = segments.next().filter(|segment| is_among(&segment.ident, traits))?;
    let private = private(name.ident.span());
    let is_std = segments.all(|segment| is_among(&segment.ident, MODULES));
    is_std.then(|| parse_quote_spanned!(name.ident.span()=> #private::mirror::#name))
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
            }
        }
    }
}

impl VisitMut for MirrorBounds {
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
        proc_macro2::TokenTree::Ident(ident) => test(&ident),
        proc_macro2::TokenTree::Group(group) => mentions(group.stream(), test),
        _ => false,
    })
}
