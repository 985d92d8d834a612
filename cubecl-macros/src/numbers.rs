//! The inherent methods of std's numbers, which come before any trait's of the same name.
//! `cubecl_core::lower::probe::number` explains how their companions do too.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::{Generics, Ident, parse_quote};

use crate::function::{Function, Param};
use crate::names::{self, generic_arguments, list, local, private, quiet};

const OF_INTEGERS: &str = "abs abs_diff borrowing_sub carrying_add carrying_mul carrying_mul_add \
    cast_signed cast_unsigned checked_abs checked_add checked_add_signed checked_add_unsigned \
    checked_div checked_div_euclid checked_ilog checked_ilog10 checked_ilog2 checked_isqrt \
    checked_mul checked_neg checked_next_multiple_of checked_next_power_of_two checked_pow \
    checked_rem checked_rem_euclid checked_shl checked_shr checked_signed_diff checked_sub \
    checked_sub_signed checked_sub_unsigned count_ones count_zeros div_ceil div_euclid from_be \
    from_be_bytes from_le from_le_bytes from_ne_bytes from_str_radix ilog ilog10 ilog2 \
    is_multiple_of is_negative is_positive is_power_of_two isqrt leading_ones leading_zeros \
    midpoint next_multiple_of next_power_of_two overflowing_abs overflowing_add \
    overflowing_add_signed overflowing_add_unsigned overflowing_div overflowing_div_euclid \
    overflowing_mul overflowing_neg overflowing_pow overflowing_rem overflowing_rem_euclid \
    overflowing_shl overflowing_shr overflowing_sub overflowing_sub_signed \
    overflowing_sub_unsigned pow rem_euclid reverse_bits rotate_left rotate_right saturating_abs \
    saturating_add saturating_add_signed saturating_add_unsigned saturating_div saturating_mul \
    saturating_neg saturating_pow saturating_sub saturating_sub_signed saturating_sub_unsigned \
    signum strict_abs strict_add strict_add_signed strict_add_unsigned strict_div \
    strict_div_euclid strict_mul strict_neg strict_pow strict_rem strict_rem_euclid strict_shl \
    strict_shr strict_sub strict_sub_signed strict_sub_unsigned swap_bytes to_be to_be_bytes \
    to_le to_le_bytes to_ne_bytes trailing_ones trailing_zeros unbounded_shl unbounded_shr \
    unchecked_add unchecked_mul unchecked_neg unchecked_shl unchecked_shr unchecked_sub \
    unsigned_abs wrapping_abs wrapping_add wrapping_add_signed wrapping_add_unsigned wrapping_div \
    wrapping_div_euclid wrapping_mul wrapping_neg wrapping_pow wrapping_rem wrapping_rem_euclid \
    wrapping_shl wrapping_shr wrapping_sub wrapping_sub_signed wrapping_sub_unsigned";
const OF_FLOATS: &str = "abs acos acosh asin asinh atan atan2 atanh cbrt ceil clamp classify \
    copysign cos cosh div_euclid exp exp2 exp_m1 floor fract from_be_bytes from_bits \
    from_le_bytes from_ne_bytes hypot is_finite is_infinite is_nan is_normal is_sign_negative \
    is_sign_positive is_subnormal ln ln_1p log log10 log2 max midpoint min mul_add next_down \
    next_up powf powi recip rem_euclid round round_ties_even signum sin sin_cos sinh sqrt tan \
    tanh to_be_bytes to_bits to_degrees to_int_unchecked to_le_bytes to_ne_bytes to_radians \
    total_cmp trunc";

/// Whether some number has a method of this name.
pub fn is_method(name: &Ident) -> bool {
    names::is_among(name, OF_INTEGERS) || names::is_among(name, OF_FLOATS)
}

/// Whether the type with this name is a number that has this method.
pub fn has_method(ty: &Ident, name: &Ident) -> bool {
    names::is_among(ty, "f32 f64") && names::is_among(name, OF_FLOATS)
        || names::is_among(ty, names::INTEGERS) && names::is_among(name, OF_INTEGERS)
}

/// The name of the companion that a path through a number leads to.
pub fn path_companion(method: &Ident) -> Ident {
    format_ident!("cube_path_of_{}", method, span = method.span())
}

fn with_number_for_self(tokens: TokenStream) -> TokenStream {
    let each = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(word) if word == "Self" => Ident::new("CubeNumber", word.span()).into(),
        TokenTree::Group(group) => {
            proc_macro2::Group::new(group.delimiter(), with_number_for_self(group.stream())).into()
        }
        other => other,
    });
    each.collect()
}

/// The companions on `Inherent` that stand for one in the trait `source`.
pub fn companions(function: &Function, source: &TokenStream) -> TokenStream {
    let (name, private) = (&function.signature.ident, private(Span::call_site()));
    // A user's method that takes the number by value would come before one that borrows it.
    let is_first =
        |(first, _): &(&Param, _)| is_method(name) && !matches!(first.ty, syn::Type::Reference(_));
    let Some((first, rest)) = function.params.split_first().filter(is_first) else {
        return quote!();
    };
    let (companion, path_companion) = (names::companion(name), path_companion(name));
    let (generics, _, where_clause) = function.signature.generics.split_for_impl();
    let (arguments, signature) =
        (generic_arguments(&function.signature.generics), local("signature"));
    let (first, types, result) =
        (&first.ty, list(rest.iter().map(|param| &param.ty)), &function.result);
    let is_method = function.signature.receiver().is_some();
    let receiver = if is_method { quote!(#first) } else { quote!(()) };
    let tail = quote!(#signature: #private::Signature<#types, #result>);
    let output = quote! {
        -> #private::Companion<#private::Direct, #receiver, impl #private::Callee> #where_clause {
            <Self as #source>::#companion::<#(#arguments),*>(#private::never(), #signature)
        }
    };
    let method = is_method.then(|| quote!(fn #companion #generics(&self, #tail) #output));
    with_number_for_self(quote!(#method fn #path_companion #generics(_: #first, #tail) #output))
}

/// A trait that holds those companions, for each number that implements `source`.
pub fn inherent_trait(
    name: &Ident,
    source: &TokenStream,
    generics: &Generics,
    companions: &[TokenStream],
) -> TokenStream {
    let (private, quiet) = (private(Span::call_site()), quiet());
    let mut generics = generics.clone();
    generics.params.push(parse_quote!(CubeNumber: #source));
    let (blanket, arguments, _) = generics.split_for_impl();
    quote! {
        #quiet pub trait #name #generics { #(#companions)* }
        impl #blanket #name #arguments for #private::Inherent<CubeNumber> {}
    }
}
