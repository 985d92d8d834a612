//! `#[cube]` on structs and enums.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DeriveInput, Fields, Ident, Member, Meta, Token, Type, Visibility, parse_quote,
};

use crate::names::{self, local, private, quiet, take_attribute};
use crate::options::Options;
use crate::{Errors, body, derives, items, launch, validate};

/// A struct, or one variant of an enum.
pub struct Variant {
    name: Ident,
    /// `Self` or `Self::Name`.
    pub path: TokenStream,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub vis: Visibility,
    pub member: Member,
    pub ty: Type,
    pub is_comptime: bool,
    index: usize,
}

impl Variant {
    /// Takes the `#[comptime]`s off the fields.
    fn new(name: &Ident, path: TokenStream, fields: &mut Fields, errors: &mut Errors) -> Self {
        let fields = fields.iter_mut().enumerate().map(|(index, field)| {
            let is_comptime = take_attribute(&mut field.attrs, "comptime").is_some();
            if !is_comptime {
                validate::ty(&field.ty, errors);
            }
            let member = field.ident.clone().map_or(index.into(), Member::Named);
            Field { vis: field.vis.clone(), member, ty: field.ty.clone(), is_comptime, index }
        });
        Self { name: name.clone(), path, fields: fields.collect() }
    }

    /// The variant with an expression or a pattern for each field.
    pub fn with(&self, field: impl Fn(&Field) -> TokenStream) -> TokenStream {
        let (path, members) = (&self.path, self.fields.iter().map(|field| &field.member));
        let values = self.fields.iter().map(field);
        quote!(#path { #(#members: #values),* })
    }

    /// A pattern that binds each field to [`Field::binding`].
    pub fn pattern(&self, prefix: &str) -> TokenStream {
        self.with(|field| field.binding(prefix).into_token_stream())
    }
}

impl Field {
    pub fn name(&self) -> String {
        body::member_name(&self.member)
    }

    pub fn binding(&self, prefix: &str) -> Ident {
        local(&format!("{prefix}_{}", self.index))
    }

    /// A function of `CubeType`, such as `to_kernel`, for the field's type.
    fn converter(&self, direction: &str) -> TokenStream {
        let (ty, span) = (&self.ty, self.ty.span());
        let (private, direction) = (private(span), Ident::new(direction, span));
        if self.is_comptime {
            quote_spanned!(span=> (&#private::one::<#ty>()).#direction())
        } else {
            quote_spanned!(span=> <#ty as #private::Field<_, _>>::#direction)
        }
    }
}

/// An expression for the function that tells comptime values of a type apart, beyond their hash.
pub fn distinguish(ty: &Type) -> TokenStream {
    let private = private(ty.span());
    quote_spanned! {ty.span()=> ({
        use #private::{ByEquality as _, ByHashAlone as _, ByParts as _};
        (&&#private::one::<#ty>()).distinguish()
    })}
}

pub fn expand(mut definition: DeriveInput, options: &Options, errors: &mut Errors) -> TokenStream {
    let name = definition.ident.clone();
    let variants: Vec<_> = match &mut definition.data {
        Data::Struct(data) => vec![Variant::new(&name, quote!(Self), &mut data.fields, errors)],
        Data::Enum(data) => {
            let variants = data.variants.iter_mut().map(|variant| {
                let name = &variant.ident;
                Variant::new(name, quote!(Self::#name), &mut variant.fields, errors)
            });
            variants.collect()
        }
        Data::Union(_) => Vec::new(),
    };
    if !errors.0.is_empty() || variants.is_empty() {
        return definition.into_token_stream();
    }
    let (derived, confirmations) = derives::names(&definition.attrs);
    let shape = shape(&definition, &variants, derived.iter().any(|name| name == "Debug"));
    let conversions = conversions(&definition, &variants);
    let mirrors = derives::mirrors(&definition, &variants, &derived, errors);
    let argument = options.launch.map(|_| launch::argument(&definition, &variants, errors));
    let is_called_like_a_function = names::case(&name) == names::Case::Snake;
    let constructor = is_called_like_a_function.then(|| items::constructor(&definition, errors));
    quote!(#definition #confirmations #shape #conversions #mirrors #argument #constructor)
}

fn repr_hints(attributes: &[Attribute]) -> impl Iterator<Item = Ident> {
    let reprs = attributes.iter().filter(|attribute| attribute.path().is_ident("repr"));
    let parser = Punctuated::<Meta, Token![,]>::parse_terminated;
    let hints = reprs.flat_map(move |repr| repr.parse_args_with(parser).unwrap_or_default());
    hints.map(|hint| names::last(hint.path()))
}

/// The type of an enum's discriminants.
fn repr(attributes: &[Attribute]) -> Ident {
    let integer = repr_hints(attributes).find(|name| names::is_among(name, names::INTEGERS));
    integer.unwrap_or(Ident::new("isize", Span::call_site()))
}

fn shape(definition: &DeriveInput, variants: &[Variant], derives_debug: bool) -> TokenStream {
    let (name, is_enum) = (&definition.ident, matches!(definition.data, Data::Enum(_)));
    let (private, quiet) = (private(Span::call_site()), quiet());
    let (generics, arguments, where_clause) = definition.generics.split_for_impl();
    let declared = match &definition.data {
        Data::Enum(data) => Vec::from_iter(&data.variants),
        _ => Vec::new(),
    };
    let is_castable =
        is_enum && declared.iter().all(|variant| matches!(variant.fields, Fields::Unit));
    let (repr, paths) = (repr(&definition.attrs), variants.iter().map(|variant| &variant.path));
    if repr == "u128" {
        let message = "discriminants cannot be `u128` in a kernel; give them a narrower type";
        return syn::Error::new(repr.span(), message).into_compile_error();
    }
    let (indices, variants_fields) =
        (0..variants.len(), if is_enum { &[][..] } else { &variants[0].fields });
    let variants = variants.iter().enumerate().map(|(index, variant)| {
        let (name, path) = (variant.name.unraw().to_string(), &variant.path);
        let fields = variant.fields.iter().map(Field::name);
        let written = (0..declared.len().min(index + 1)).rev().find_map(|at| Some((at, &declared[at].discriminant.as_ref()?.1)));
        let discriminant = match written {
            _ if is_castable => quote!(#path as i128),
            Some((at, value)) => quote!(::core::convert::identity::<#repr>(#value) as i128 + (#index - #at) as i128),
            None => quote!(#index as i128),
        };
        quote!(#private::tree::Variant { name: #name, fields: &[#(#fields),*], discriminant: #discriminant })
    });
    let text = name.unraw().to_string();
    let is_tuple_struct =
        matches!(&definition.data, Data::Struct(data) if matches!(data.fields, Fields::Unnamed(_)));
    let is_packed = repr_hints(&definition.attrs).any(|hint| hint == "packed");
    let dereferences = dereferences(definition, variants_fields);
    // This clashes with the blanket impl if the type has a destructor.
    let guard = quote_spanned! {name.span()=>
        impl #generics CubeTypesCannotImplementDrop for #name #arguments #where_clause {}
    };
    quote! {
        #quiet
        const _: () = {
            impl #generics #private::Shaped for #name #arguments #where_clause {
                const SHAPE: &'static #private::tree::Shape = &#private::tree::Shape {
                    name: ::core::concat!(::core::module_path!(), "::", #text),
                    is_enum: #is_enum,
                    is_tuple_struct: #is_tuple_struct,
                    is_packed: #is_packed,
                    variants: &[#(#variants),*],
                    derives_debug: #derives_debug,
                    dereferences: <Self as #private::Shaped>::cube_dereferences,
                };

                #[inline]
                fn cube_variant(&self) -> usize {
                    match self { #(#paths { .. } => #indices,)* }
                }

                #dereferences
            }

            trait CubeTypesCannotImplementDrop {}
            impl<T: ::core::ops::Drop> CubeTypesCannotImplementDrop for T {}
            #guard
        };
    }
}

/// The method that finds a type's impls of `Deref`. It asks about the type with its arguments left
/// open, so an impl for only some arguments is found too, and then fails to compile.
fn dereferences(definition: &DeriveInput, fields: &[Field]) -> TokenStream {
    let (name, span) = (&definition.ident, definition.ident.span());
    let (private, probe) = (private(span), names::local_at("probe", span));
    let open = definition.generics.params.iter().map(|param| match param {
        syn::GenericParam::Lifetime(param) => param.lifetime.to_token_stream(),
        _ => quote!(_),
    });
    let scopes = fields.iter().map(|field| match &field.vis {
        Visibility::Public(_) => quote!(Everywhere),
        Visibility::Restricted(scope) if scope.path.is_ident("crate") => quote!(Crate),
        Visibility::Restricted(_) => quote!(Ancestor),
        Visibility::Inherited => quote!(Module),
    });
    quote_spanned! {span=>
        #[inline]
        fn cube_dereferences() -> ::core::option::Option<#private::Dereferences> {
            let #probe = #private::one::<#name<#(#open),*>>();
            let found = #probe.overloads().cube_dereferences(::core::module_path!(), &[#(#private::FieldScope::#scopes),*]);
            #probe.is_about::<Self>();
            found
        }
    }
}

fn conversions(definition: &DeriveInput, variants: &[Variant]) -> TokenStream {
    let (name, private, quiet) = (&definition.ident, private(Span::call_site()), quiet());
    let mut generics = definition.generics.clone();
    let is_param =
        |name: &Ident| definition.generics.type_params().any(|param| param.ident == *name);
    for Field { ty, is_comptime, .. } in variants.iter().flat_map(|variant| &variant.fields) {
        if names::mentions(ty.to_token_stream(), &is_param) {
            let bound = if *is_comptime {
                quote!(::core::clone::Clone + 'static)
            } else {
                quote!(::cubecl::CubeType)
            };
            generics.make_where_clause().predicates.push(parse_quote!(#ty: #bound));
        }
    }
    let (generics, arguments, where_clause) = generics.split_for_impl();

    let (cx, fields) = (local("cx"), local("fields"));
    let to_kernel = variants.iter().enumerate().map(|(index, variant)| {
        let values = variant.fields.iter().map(|field| {
            let (convert, value) = (field.converter("to_kernel"), field.binding("field"));
            quote!(#convert(#value, #cx)?)
        });
        let pattern = variant.pattern("field");
        quote!(#pattern => (#index, ::std::vec![#(#values),*]))
    });
    let launch = local("launch");
    let distinguished = variants.iter().enumerate().map(|(index, variant)| {
        let fields = variant.fields.iter().map(|field| {
            let distinguish = match field.is_comptime {
                true => distinguish(&field.ty),
                false => field.converter("distinguish"),
            };
            let value = field.binding("field");
            quote!(#distinguish(#value, #launch);)
        });
        let pattern = variant.pattern("field");
        quote!(#pattern => { #private::identify_variant(#launch, #index); #(#fields)* })
    });
    let to_host = variants.iter().enumerate().map(|(index, variant)| {
        let value = variant.with(|field| {
            let (convert, index) = (field.converter("to_host"), field.index);
            quote!(#convert(&#fields[#index], #cx)?)
        });
        quote!(#index => #value)
    });
    let is_struct = matches!(definition.data, Data::Struct(_));
    let described = variants.iter().map(|variant| {
        let fields = variant.fields.iter().map(|field @ Field { member, is_comptime, .. }| {
            let describe = field.converter("describe");
            let offset = if is_struct { quote!(::core::mem::offset_of!(Self, #member)) } else { quote!(0) };
            match is_comptime {
                true => quote!((0, #cx.refuse("a type with a `#[comptime]` field cannot be in memory")?)),
                false => quote!((#offset, #describe(#cx, in_buffer)?)),
            }
        });
        quote!(::std::vec![#(#fields),*])
    });
    quote! {
        #quiet
        impl #generics ::cubecl::CubeType for #name #arguments #where_clause {
            fn to_kernel(&self, #cx: &mut #private::Lowerer) -> #private::Flow {
                use #private::{Opaque as _, Transparent as _};
                let (variant, fields) = match self { #(#to_kernel,)* };
                ::core::result::Result::Ok(#private::Value::construct(<Self as #private::Shaped>::SHAPE, variant, fields))
            }

            #[inline]
            fn distinguish<'launch>(&'launch self, #launch: &mut #private::Launch<'launch>) {
                match self { #(#distinguished)* }
            }

            fn to_host(value: &#private::Value, #cx: &mut #private::Lowerer) -> #private::Flow<Self> {
                use #private::{Opaque as _, Transparent as _};
                let (variant, #fields) = #cx.known_variant(value)?;
                ::core::result::Result::Ok(match variant { #(#to_host,)* _ => #private::never() })
            }

            fn describe(#cx: &#private::Lowerer, in_buffer: bool) -> #private::Flow<#private::Type> {
                #cx.describe_shape(<Self as #private::Shaped>::SHAPE, ::std::vec![#(#described),*], in_buffer)
            }
        }
    }
}
