//! `#[cube(foreign)]`: a description of another crate's struct, and of its methods and operators.
//! `cubecl_core::lower::probe::foreign` explains how kernels find them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{ImplItem, ItemImpl, ItemStruct, Type, parse_quote};

use crate::names::{self, local, private, quiet};
use crate::options::{Options, Role};
use crate::{Errors, body, items};

/// The struct itself is not written out. rustc holds its fields to the real ones.
pub fn structure(item: &ItemStruct, errors: &mut Errors) -> TokenStream {
    if !item.generics.params.is_empty() {
        errors
            .add(item.generics.span(), "describe one instance of a generic type, through an alias");
        return quote!();
    }
    let (name, private, quiet) = (&item.ident, private(Span::call_site()), quiet());
    let (members, cx, value) = (Vec::from_iter(item.fields.members()), local("cx"), local("value"));
    let fields =
        item.fields.iter().map(|syn::Field { ty, .. }| quote!(<#ty as #private::Field<_, _>>));
    let (fields, texts) = (Vec::from_iter(fields), members.iter().map(body::member_name));
    let (text, indices) = (name.to_string(), 0..members.len());
    let is_tuple_struct = matches!(item.fields, syn::Fields::Unnamed(_));
    quote! {
        #quiet
        const _: () = {
            pub struct CubeTag;

            static SHAPE: #private::tree::Shape = #private::tree::Shape {
                name: ::core::concat!(::core::module_path!(), "::", #text),
                is_enum: false,
                is_tuple_struct: #is_tuple_struct,
                is_packed: false,
                variants: &[#private::tree::Variant { name: #text, fields: &[#(#texts),*], discriminant: 0 }],
                derives_debug: false,
                dereferences: || ::core::option::Option::None,
            };

            impl #private::ForeignStruct<CubeTag> for #name {
                fn shape() -> &'static #private::tree::Shape { &SHAPE }
            }

            impl #private::Foreign<CubeTag> for #name {
                fn to_kernel(&self, #cx: &mut #private::Lowerer) -> #private::Flow {
                    let fields = ::std::vec![#(#fields::to_kernel(&self.#members, #cx)?),*];
                    ::core::result::Result::Ok(#private::Value::construct(&SHAPE, 0, fields))
                }

                fn distinguish<'a>(&'a self, launch: &mut #private::Launch<'a>) {
                    #(#fields::distinguish(&self.#members, launch);)*
                }

                fn to_host(#value: &#private::Value, #cx: &mut #private::Lowerer) -> #private::Flow<Self> {
                    let (_, #value) = #cx.known_variant(#value)?;
                    ::core::result::Result::Ok(Self { #(#members: #fields::to_host(&#value[#indices], #cx)?),* })
                }

                fn describe(#cx: &#private::Lowerer, in_buffer: bool) -> #private::Flow<#private::Type> {
                    let fields = ::std::vec![#((::core::mem::offset_of!(Self, #members), #fields::describe(#cx, in_buffer)?)),*];
                    #cx.describe_shape(&SHAPE, ::std::vec![fields], in_buffer)
                }
            }

            <#name as #private::ForeignTypesCannotImplementDropOrDeref<_>>::CONFIRMED
        };
    }
}

/// The bodies are the kernels' alone: on the host, the crate's own run.
pub fn impl_block(mut item: ItemImpl, options: &Options, errors: &mut Errors) -> TokenStream {
    let Some(ty) = names::type_name(&item.self_ty).filter(|_| item.generics.params.is_empty())
    else {
        errors.add(item.self_ty.span(), "describe one instance of a type, by its name");
        return quote!();
    };
    let extension = |item, name: &syn::Ident, errors: &mut Errors| {
        let role = Role::Foreign(quote!(#name: ::core::marker::Sized));
        items::impl_block(item, &Options { role, ..options.clone() }, errors)
    };
    let Some((implemented, _)) = item.trait_.take() else {
        let first = item.items.iter().find_map(method_name).map(ToString::to_string);
        let name = format_ident!("CubeForeign{ty}_{}", first.unwrap_or_default());
        return extension(item, &name, errors);
    };
    let is_operator = |method: &syn::Ident| {
        names::is_operator(method) && !names::is_among(method, "deref deref_mut index index_mut")
            || names::is_among(method, "eq ne")
    };
    let methods = Vec::from_iter(item.items.iter().filter_map(method_name).cloned());
    if names::mirror(&implemented).is_none()
        || methods.is_empty()
        || !methods.iter().all(is_operator)
    {
        let message =
            "of a foreign type's traits, only the operators and `PartialEq` can be described";
        errors.add(implemented.span(), message);
        return quote!();
    }
    let right = match implemented.segments.last().map(|last| &last.arguments) {
        Some(syn::PathArguments::AngleBracketed(arguments)) => arguments.args.to_token_stream(),
        _ if names::is_among(&methods[0], "neg not") => quote!(()),
        _ => quote!(Self),
    };
    let own = &item.self_ty;
    Output(parse_quote!(<#own as #implemented>::Output)).visit_item_impl_mut(&mut item);
    item.items.retain(|member| method_name(member).is_some());
    if methods == ["eq"] {
        item.items.push(parse_quote!(fn ne(&self, other: &#right) -> bool { !(*self == *other) }));
    }
    let (own, private, quiet) = (item.self_ty.clone(), private(Span::call_site()), quiet());
    let (name, confirmation) =
        (format_ident!("CubeForeign"), names::confirm_std(&implemented, "std_trait_names"));
    let operators = item.items.iter().filter_map(method_name).map(|method| {
        let lowering = names::lowering(method);
        quote! {
            impl #private::ForeignOperator<#private::operator::#method, #right, CubeTag> for #own {
                fn site() -> #private::Site { #private::call_site(<Self as #name>::#lowering) }
            }
        }
    });
    let (operators, extension) =
        (TokenStream::from_iter(operators), extension(item, &name, errors));
    quote!(#confirmation #quiet const _: () = { pub struct CubeTag; #extension #operators };)
}

fn method_name(member: &ImplItem) -> Option<&syn::Ident> {
    if let ImplItem::Fn(method) = member { Some(&method.sig.ident) } else { None }
}

/// Replaces `Self::Output`, which means nothing outside the operator's trait.
struct Output(Type);

impl VisitMut for Output {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match names::squeezed(&ty.to_token_stream()) == "Self::Output" {
            true => *ty = self.0.clone(),
            false => visit_mut::visit_type_mut(self, ty),
        }
    }
}
