//! `#[cube(launch)]`: the host's way into a kernel, and the types that it can pass.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Data, DeriveInput, GenericParam, Generics, Ident, ReturnType, Token, Type, parse_quote};

use crate::Errors;
use crate::function::Function;
use crate::names::{self, generic_arguments, local, private, quiet};
use crate::opaque::{self, is_opaque};
use crate::types::Variant;

/// Rewrites types as a launch names them: with placeholders for `#[define]`, and no borrows.
struct AtLaunch<'a>(&'a [Ident]);

impl VisitMut for AtLaunch<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Path(path)
                if let Some(index) = self.0.iter().position(|name| path.path.is_ident(name)) =>
            {
                let private = private(Span::call_site());
                *ty = parse_quote!(#private::Defined<#index>);
            }
            Type::Reference(reference) => {
                reference.lifetime = Some(parse_quote!('static));
                self.visit_type_mut(&mut reference.elem);
            }
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = parse_quote!('static);
    }
}

impl AtLaunch<'_> {
    fn ty(&mut self, ty: &Type) -> Type {
        let mut ty = ty.clone();
        self.visit_type_mut(&mut ty);
        ty
    }

    /// The parameters that the caller still chooses.
    fn generics(&mut self, generics: &Generics) -> Generics {
        let mut generics = generics.clone();
        let is_kept = |param: &GenericParam| match param {
            GenericParam::Type(param) => !self.0.contains(&param.ident),
            other => matches!(other, GenericParam::Const(_)),
        };
        generics.params = generics.params.into_iter().filter(is_kept).collect();
        generics.type_params_mut().for_each(|param| param.bounds.push(parse_quote!('static)));
        self.visit_generics_mut(&mut generics);
        generics
    }
}

/// The type parameters that `#[define]` names, and an expression for each one's `Definition`.
fn definitions(function: &Function, errors: &mut Errors) -> (Vec<Ident>, Vec<TokenStream>) {
    let (mut defined, mut definitions) = (Vec::new(), Vec::new());
    for (index, param) in function.params.iter().enumerate() {
        let Some(attribute) = &param.define else { continue };
        let names =
            attribute.parse_args_with(Punctuated::<Ident, Token![,]>::parse_separated_nonempty);
        let Ok(names) = names else {
            errors.add(attribute.span(), "name the type parameter: `#[define(F)] dtype: DType`");
            continue;
        };
        for (position, name) in names.iter().enumerate() {
            let generics = &function.signature.generics;
            let Some(generic) = generics.type_params().find(|generic| generic.ident == *name)
            else {
                errors.add(name.span(), format!("`{name}` is not a type parameter of this kernel"));
                continue;
            };
            let mut bounds = generic.bounds.to_token_stream();
            for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
                if let syn::WherePredicate::Type(predicate) = predicate
                    && matches!(&predicate.bounded_ty, Type::Path(ty) if ty.path.is_ident(name))
                {
                    predicate.bounds.to_tokens(&mut bounds);
                }
            }
            let is_bound = |bound: &&str| names::mentions(bounds.clone(), &|word| word == bound);
            let bound = ["Float", "Int", "Numeric"].into_iter().find(is_bound).unwrap_or("Element");
            let (argument, private) = (param.name(index), private(param.ty.span()));
            let dtype =
                if names.len() == 1 { quote!(#argument) } else { quote!(#argument[#position]) };
            let text = argument.unraw().to_string();
            definitions
                .push(quote!(#private::Definition { name: #text, bound: #bound, dtype: #dtype }));
            defined.push(name.clone());
        }
    }
    (defined, definitions)
}

/// Whether a type names one that may have a lifetime left out, which `impl Trait` does not allow.
fn may_hide_lifetime(ty: &Type, generics: &Generics) -> bool {
    let params = generic_arguments(generics);
    names::mentions(ty.to_token_stream(), &|word| {
        names::case(word) != names::Case::Snake
            && !names::is_among(word, "Array Atomic Line Option Range Tensor")
            && !params.contains(&word)
    })
}

/// An expression for the `Comptime` that passes the value behind a reference.
fn comptime(ty: &Type, value: &TokenStream) -> TokenStream {
    let private = private(ty.span());
    let distinguish = crate::types::distinguish(ty);
    quote_spanned! {ty.span()=> {
        use #private::{Opaque as _, Transparent as _, HashesBits as _, HashesValue as _};
        let probe = #private::one::<#ty>();
        #private::Comptime { value: #value, identify: (&probe).identify(), distinguish: #distinguish, convert: (&probe).to_kernel() }
    }}
}

/// `launch` and `launch_unchecked`.
pub fn kernel(function: &Function, vis: &TokenStream, errors: &mut Errors) -> TokenStream {
    let signature = &function.signature;
    if let ReturnType::Type(_, ty) = &signature.output
        && !matches!(&**ty, Type::Tuple(tuple) if tuple.elems.is_empty())
    {
        errors.add(
            ty.span(),
            "a launched kernel cannot return a value; write it to a `&mut` parameter",
        );
    }
    if let Some(param) = function.params.iter().find(|param| is_opaque(&param.ty)) {
        errors.add(
            param.ty.span(),
            "a launched kernel cannot take `impl Trait`; use a type parameter",
        );
        return quote!();
    }
    let (defined, definitions) = definitions(function, errors);
    let mut at_launch = AtLaunch(&defined);
    let private = private(Span::call_site());

    let (mut params, mut inputs) = (Vec::new(), Vec::new());
    for (index, param) in function.params.iter().enumerate() {
        let name = param.name(index);
        let input = if param.is_comptime {
            let ty = &param.ty;
            params.push(quote!(#name: #ty));
            comptime(ty, &quote!(&#name))
        } else {
            let is_defined =
                names::mentions(param.ty.to_token_stream(), &|name| defined.contains(name));
            let mode = if is_defined {
                quote!(#private::AnyElement)
            } else {
                quote!(#private::SameElement)
            };
            let ty = at_launch.ty(&param.ty);
            // A plain type lets `.into()` and the like infer.
            params.push(if names::is_primitive(&ty) {
                quote!(#name: #ty)
            } else if may_hide_lifetime(&param.ty, &signature.generics) {
                let ty = opaque::with_lifetime(&ty, &parse_quote!('static));
                quote!(#name: impl ::cubecl::Argument<#ty, #mode>)
            } else {
                quote!(#name: impl ::cubecl::Argument<#ty, #mode>)
            });
            quote!(#private::runtime::<#ty, #mode, _>(&#name))
        };
        let text = name.unraw().to_string();
        inputs.push(quote!((#text, &#input)));
    }

    let generics = at_launch.generics(&signature.generics);
    let arguments = generic_arguments(&signature.generics)
        .into_iter()
        .map(|name| at_launch.ty(&parse_quote!(#name)));
    let arguments: Vec<_> = arguments.collect();
    let types = generics.type_params().map(|param| &param.ident);
    let constants = generics.const_params().map(|param| &param.ident);
    let (name, line) = (signature.ident.unraw().to_string(), names::line(signature.ident.span()));
    let file = signature.ident.span().unwrap().file();
    let kernel = quote! {
        #private::Kernel {
            id: ::core::any::TypeId::of::<(Self, #(#types,)*)>(),
            constants: &[#(#constants as u128),*],
            name: #name,
            file: #file,
            line: #line,
            definitions: &[#(#definitions),*],
            lower: |cx, args| Self::cube_lowering::<#(#arguments),*>(cx, #private::Args::new(args)),
            inputs: &[#(#inputs),*],
        }
    };

    let (generics, _, where_clause) = generics.split_for_impl();
    let (client, grid) =
        (Ident::new("client", Span::mixed_site()), Ident::new("grid", Span::mixed_site()));
    let tail = quote! {
        #generics(#client: &::cubecl::ComputeClient, #grid: ::cubecl::Grid, #(#params),*)
            -> ::cubecl::Result<()> #where_clause
    };
    quote! {
        /// Queues the kernel. An index out of bounds is a kernel panic.
        #vis fn launch #tail {
            #kernel.launch(#client, #grid, true)
        }

        /// Queues the kernel, without bounds checks.
        ///
        /// # Safety
        ///
        /// Every index that the kernel uses must be in bounds.
        #vis unsafe fn launch_unchecked #tail {
            #kernel.launch(#client, #grid, false)
        }
    }
}

/// Lets a struct or an enum be a kernel's parameter.
///
/// One without references is passed as itself. For a struct that has references or type parameters
/// there is a twin, `NameLaunch`, whose fields are launch arguments.
pub fn argument(
    definition: &DeriveInput,
    variants: &[Variant],
    errors: &mut Errors,
) -> TokenStream {
    let name = &definition.ident;
    let mut generics = AtLaunch(&[]).generics(&definition.generics);
    let (_, arguments, _) = definition.generics.split_for_impl();
    let param = AtLaunch(&[]).ty(&parse_quote!(#name #arguments));
    generics.params.push(parse_quote!(CubeMode));
    let fields = || variants.iter().flat_map(|variant| &variant.fields);
    let borrows = definition.generics.lifetimes().next().is_some();

    let itself = (!borrows).then(|| {
        let types = fields().map(|field| field.ty.clone()).collect::<Vec<_>>();
        let by_value = argument_impl(&generics, &param, &param, variants, &types);
        let by_reference = reference_impl(&generics, &param, &param, &quote!(&));
        quote!(#by_value #by_reference)
    });
    if !matches!(definition.data, Data::Struct(_)) {
        if borrows {
            errors.add(
                name.span(),
                "a launch enum cannot hold references; use `Option`, or a launch struct",
            );
        }
        return quote!(#itself);
    }
    if !borrows && definition.generics.type_params().next().is_none() {
        return quote!(#itself);
    }

    // A comptime field keeps its type, so the twin takes it as a parameter that must be that type.
    let (twin, vis) = (format_ident!("{name}Launch"), &definition.vis);
    let holders: Vec<_> = (0..fields().count()).map(|index| format_ident!("A{index}")).collect();
    let types = fields().zip(&holders).map(|(field, holder)| match field.is_comptime {
        true => AtLaunch(&[]).ty(&field.ty),
        false => {
            generics.params.push(parse_quote!(#holder));
            parse_quote!(#holder)
        }
    });
    let types: Vec<_> = types.collect();
    let members = fields().zip(&holders).map(|(field, holder)| {
        let (vis, docs) = (&field.vis, format!("The argument for `{}`.", field.name()));
        match &field.member {
            syn::Member::Named(name) => quote!(#[doc = #docs] #vis #name: #holder),
            syn::Member::Unnamed(_) => quote!(#[doc = #docs] #vis #holder),
        }
    });
    let is_tuple = fields().any(|field| matches!(field.member, syn::Member::Unnamed(_)));
    let body = if is_tuple { quote!((#(#members),*);) } else { quote!({ #(#members),* }) };
    let docs = format!("The launch arguments that make a [`{name}`].");
    let holder = parse_quote!(#twin<#(#types),*>);
    let implementation = argument_impl(&generics, &param, &holder, variants, &types);
    let references =
        [quote!(&), quote!(&mut)].map(|borrow| reference_impl(&generics, &param, &holder, &borrow));
    quote! {
        #itself
        #[doc = #docs]
        #[derive(Clone, Copy, Debug)]
        #[allow(dead_code)]
        #vis struct #twin<#(#holders),*> #body
        #implementation
        #(#references)*
    }
}

/// Lets a reference to `holder` be the argument for the same kind of reference to `param`.
fn reference_impl(
    generics: &Generics,
    param: &Type,
    holder: &Type,
    borrow: &TokenStream,
) -> TokenStream {
    let taken = AtLaunch(&[]).ty(&parse_quote!(#borrow #param));
    let (private, quiet) = (private(Span::call_site()), quiet());
    let (launch, cx, name) = (local("launch"), local("cx"), local("name"));
    let by_value = quote!(::cubecl::Argument<#param, CubeMode>);
    let mut generics = generics.clone();
    generics.make_where_clause().predicates.push(parse_quote!(#holder: #by_value));
    let (generics, _, where_clause) = generics.split_for_impl();
    quote! {
        #quiet
        impl #generics ::cubecl::Argument<#taken, CubeMode> for #borrow #holder #where_clause {
            fn bind<'launch>(&'launch self, #name: &'static str, #launch: &mut #private::Launch<'launch>) {
                <#holder as #by_value>::bind(self, #name, #launch);
            }

            fn declare(&self, #name: &'static str, #cx: &mut #private::Lowerer) -> #private::Flow {
                <#holder as #by_value>::declare(self, #name, #cx).map(|value| #cx.borrow_value(value))
            }
        }
    }
}

/// `impl Argument<param> for holder`, where `types` are those of the holder's fields. An enum's
/// variant is part of the kernel's identity.
fn argument_impl(
    generics: &Generics,
    param: &Type,
    holder: &Type,
    variants: &[Variant],
    types: &[Type],
) -> TokenStream {
    let (private, quiet) = (private(Span::call_site()), quiet());
    let (launch, cx) = (local("launch"), local("cx"));
    let mut generics = generics.clone();
    let mut types = types.iter();
    let (mut binds, mut declarations) = (Vec::new(), Vec::new());
    for (index, variant) in variants.iter().enumerate() {
        let (mut bind, mut declare) = (Vec::new(), Vec::new());
        for (field, ty) in variant.fields.iter().zip(&mut types) {
            let (value, name) = (field.binding("field"), field.name());
            if field.is_comptime {
                let comptime = comptime(ty, &quote!(#value));
                bind.push(quote!(#comptime.add_to(#launch);));
                declare.push(quote!(#private::Input::declare(&#comptime, #name, #cx)?));
            } else {
                let field_param = AtLaunch(&[]).ty(&field.ty);
                let bound =
                    quote_spanned!(field.ty.span()=> ::cubecl::Argument<#field_param, CubeMode>);
                generics.make_where_clause().predicates.push(parse_quote!(#ty: #bound));
                bind.push(quote!(<#ty as #bound>::bind(#value, #name, #launch);));
                declare.push(quote!(<#ty as #bound>::declare(#value, #name, #cx)?));
            }
        }
        let pattern = variant.pattern("field");
        binds.push(quote!(#pattern => { #private::identify_variant(#launch, #index); #(#bind)* }));
        declarations.push(quote!(#pattern => (#index, ::std::vec![#(#declare),*])));
    }
    generics.make_where_clause().predicates.push(parse_quote!(Self: ::core::marker::Sync));
    let (generics, _, where_clause) = generics.split_for_impl();
    quote! {
        #quiet
        impl #generics ::cubecl::Argument<#param, CubeMode> for #holder #where_clause {
            fn bind<'launch>(&'launch self, _: &'static str, #launch: &mut #private::Launch<'launch>) {
                match self { #(#binds)* }
            }

            fn declare(&self, _: &'static str, #cx: &mut #private::Lowerer) -> #private::Flow {
                let (variant, fields) = match self { #(#declarations,)* };
                ::core::result::Result::Ok(#private::Value::construct(<#param as #private::Shaped>::SHAPE, variant, fields))
            }
        }
    }
}
