//! Impls that a literal could choose in a kernel and not on the host.
//!
//! With `Mul<f32>` and `Mul<f64>`, the literal of `v * 2.0` is an `f64`. If only the first impl has a
//! mirror, the dead copy infers `f32` from that. So such an impl is refused until both have one.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{
    GenericArgument, Generics, Ident, ItemImpl, Path, PathArguments, Type, TypePath, parse_quote,
};

use crate::names::{self, local, private};

/// The parts of a type that may be numbers, whatever they are called.
fn leaves<'a>(ty: &'a mut Type, generics: &Generics) -> Vec<&'a mut Type> {
    let is_generic =
        |word: &Ident| word == "Self" || generics.type_params().any(|param| param.ident == *word);
    match ty {
        Type::Reference(reference) => leaves(&mut reference.elem, generics),
        Type::Group(group) => leaves(&mut group.elem, generics),
        Type::Paren(paren) => leaves(&mut paren.elem, generics),
        Type::Array(array) => leaves(&mut array.elem, generics),
        Type::Slice(slice) => leaves(&mut slice.elem, generics),
        Type::Tuple(tuple) => tuple.elems.iter_mut().flat_map(|it| leaves(it, generics)).collect(),
        Type::Path(TypePath { path, .. })
            if path.segments.iter().all(|it| it.arguments.is_none() && !is_generic(&it.ident)) =>
        {
            vec![ty]
        }
        _ => Vec::new(),
    }
}

/// A type with the default types of literals in place of its numbers: all of them, and each alone.
fn with_defaults(ty: &Type, generics: &Generics) -> Vec<Type> {
    let (count, private) = (leaves(&mut ty.clone(), generics).len(), private(Span::call_site()));
    let singles = (0..count).filter(|_| count > 1).map(|index| index..index + 1);
    let choices = singles.chain((count > 0).then_some(0..count)).map(|chosen| {
        let mut ty = ty.clone();
        for leaf in leaves(&mut ty, generics).drain(chosen) {
            *leaf = parse_quote! {
                <#private::LiteralKind<{ <#private::Literal<#leaf>>::KIND }> as #private::Defaulted<#leaf>>::Type
            };
        }
        ty
    });
    choices.collect()
}

/// Statements for each lowering of an impl of a std trait, which refuse it if it has a rival.
pub fn check(item: &ItemImpl, mirror: &Path) -> Option<TokenStream> {
    let ((mut host, _), mut mirror) = (item.trait_.clone()?, mirror.clone());
    let own = &*item.self_ty;
    if names::is_among(&names::last(&host), "Neg Not") {
        let (private, cx) = (private(Span::call_site()), local("cx"));
        return Some(quote!(#private::check_unary::<#own, <#own as #host>::Output>(#cx)?;));
    }
    let PathArguments::AngleBracketed(arguments) =
        std::mem::take(&mut host.segments.last_mut()?.arguments)
    else {
        return None;
    };
    let Some(GenericArgument::Type(other)) = arguments.args.into_iter().next() else {
        return None;
    };
    mirror.segments.last_mut()?.arguments = PathArguments::None;
    let others =
        with_defaults(&other, &item.generics).into_iter().map(|other| quote!(#own, #other));
    let owns = with_defaults(own, &item.generics).into_iter().map(|own| quote!(#own, #other));
    let rivals = Vec::from_iter(others.chain(owns));
    if rivals.is_empty() {
        return None;
    }
    let message = format!(
        "this impl of `{}` has a twin for `f64` or `i32` without `#[cube]`, which a literal would \
         choose on the host; put `#[cube]` on that too",
        names::last(&host)
    );
    let (private, cx) = (private(Span::call_site()), local("cx"));
    Some(quote!({
        use #private::NoLiteral as _;
        struct CubeRival<A: ?Sized, B>(::core::marker::PhantomData<(*mut A, B)>);
        trait CubeAbsent {
            const ON_HOST: bool = false;
            const IN_KERNELS: bool = false;
        }
        impl<A: ?Sized, B> CubeAbsent for CubeRival<A, B> {}
        impl<CubeA: #host<CubeB>, CubeB> CubeRival<CubeA, CubeB> {
            const ON_HOST: bool = true;
        }
        impl<CubeA: #mirror<CubeB>, CubeB> CubeRival<CubeA, CubeB> {
            const IN_KERNELS: bool = true;
        }
        if #(<CubeRival<#rivals>>::ON_HOST && !<CubeRival<#rivals>>::IN_KERNELS)||* {
            return #private::Lowerer::refuse(#cx, #message);
        }
    }))
}
