//! Impls that a literal could choose in a kernel and not on the host.
//!
//! With `Mul<f32>` and `Mul<f64>`, the literal of `v * 2.0` is an `f64`. If only the first impl has a
//! mirror, the dead copy infers `f32` from that. So such an impl is refused until both have one.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{GenericArgument, ItemImpl, Path, PathArguments, Type, parse_quote};

use crate::names::{self, local, private};

/// Replaces a number's type by the one that its literals have by default, and gives that if it differs.
fn to_default(ty: &mut Type) -> Option<&'static str> {
    let default = match ty {
        Type::Reference(reference) => return to_default(&mut reference.elem),
        Type::Group(group) => return to_default(&mut group.elem),
        Type::Path(path) => match &*names::last(&path.path).to_string() {
            "f32" => "f64",
            "i8" | "i16" | "i64" | "isize" | "u8" | "u16" | "u32" | "u64" | "usize" => "i32",
            _ => return None,
        },
        _ => return None,
    };
    let name = syn::Ident::new(default, Span::call_site());
    *ty = parse_quote!(::core::primitive::#name);
    Some(default)
}

/// Statements for each lowering of an impl of a std trait, which refuse it if it has a rival.
pub fn check(item: &ItemImpl, mirror: &Path) -> Option<TokenStream> {
    let ((mut host, _), mut mirror) = (item.trait_.clone()?, mirror.clone());
    let mut own = (*item.self_ty).clone();
    let PathArguments::AngleBracketed(arguments) =
        std::mem::take(&mut host.segments.last_mut()?.arguments)
    else {
        return None;
    };
    let Some(GenericArgument::Type(mut other)) = arguments.args.into_iter().next() else {
        return None;
    };
    mirror.segments.last_mut()?.arguments = PathArguments::None;
    let default = to_default(&mut other).or_else(|| to_default(&mut own))?;
    let message = format!(
        "this impl of `{}` has a twin for `{default}` without `#[cube]`, which a literal would choose \
         on the host; put `#[cube]` on that too",
        names::last(&host)
    );
    let (private, cx) = (private(Span::call_site()), local("cx"));
    Some(quote!({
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
        if <CubeRival<#own, #other>>::ON_HOST && !<CubeRival<#own, #other>>::IN_KERNELS {
            return #private::Lowerer::refuse(#cx, #message);
        }
    }))
}
