//! The companion and the lowering of one function.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, Block, Expr, FnArg, Generics, Ident, Pat, ReceiverKind, ReturnType, Signature, Stmt,
    Token, Type, parse_quote,
};

use crate::body::{self, Translation};
use crate::names::{self, MirrorBounds, generic_arguments, list, local, private, quiet};
use crate::opaque::{Elided, is_opaque};
use crate::options::Options;
use crate::placeholder::TypeParams;
use crate::{Errors, validate};

/// A function as the lowering sees it.
pub struct Function<'a> {
    /// With the mirrors of its bounds.
    pub signature: Signature,
    pub params: Vec<Param>,
    /// As the host's function has it.
    pub result: Type,
    pub body: Option<&'a Block>,
    pub owner: &'a Owner,
    pub options: &'a Options,
}

pub struct Param {
    pub pattern: Pat,
    pub ty: Type,
    pub is_comptime: bool,
    pub define: Option<Attribute>,
}

/// A body that is `intrinsic!(lowering)` or `intrinsic!(lowering, host)`.
pub struct Intrinsic {
    lowering: Expr,
    pub host: Option<Expr>,
}

impl Intrinsic {
    pub fn of(body: &Block, options: &Options) -> Option<Self> {
        let call = match &body.stmts[..] {
            [Stmt::Macro(statement)] => &statement.mac,
            [Stmt::Expr(Expr::Macro(expr), None)] => &expr.mac,
            _ => return None,
        };
        if !options.role.is_builtin() || !call.path.is_ident("intrinsic") {
            return None;
        }
        let parser = syn::punctuated::Punctuated::<Expr, Token![,]>::parse_terminated;
        let mut parts = call.parse_body_with(parser).ok()?.into_iter();
        Some(Self { lowering: parts.next()?, host: parts.next() })
    }
}

/// The impl or the trait that a function is in.
#[derive(Default)]
pub struct Owner {
    pub generics: Generics,
    pub is_trait: bool,
    /// The last word of the path of an impl's type.
    pub name: Option<Ident>,
    /// `Self`, or `<Self as Trait>`.
    pub this: Option<TokenStream>,
    /// The trait of std's that is implemented, which the host's methods have in scope.
    pub std_trait: Option<syn::Path>,
}

impl Owner {
    /// The type parameters in scope, with these of a member's.
    pub fn type_params(&self, own: &Generics, has_anonymous: bool) -> TypeParams {
        let params = self.generics.type_params().chain(own.type_params());
        let is_generic = self.is_trait || self.generics.type_params().next().is_some();
        let this = is_generic.then(|| Ident::new("Self", Span::call_site()));
        TypeParams::new(
            params.map(|param| param.ident.clone()).chain(this).collect(),
            has_anonymous,
            self.name.clone(),
        )
    }
}

impl<'a> Function<'a> {
    pub fn new(
        written: &Signature,
        body: Option<&'a Block>,
        owner: &'a Owner,
        options: &'a Options,
        errors: &mut Errors,
    ) -> Self {
        let mut signature = written.clone();
        if !options.role.is_builtin() {
            MirrorBounds.visit_signature_mut(&mut signature);
        }
        let params = Vec::from_iter(signature.inputs.iter().map(Param::new));
        validate::signature(&signature, errors);
        params.iter().for_each(|param| param.validate(options, errors));
        if let Some(body) = body.filter(|body| Intrinsic::of(body, options).is_none()) {
            validate::body(params.iter().map(|param| &param.pattern), body, errors);
        }
        let output = if is_opaque(&written.output) { &signature.output } else { &written.output };
        let result = match output {
            ReturnType::Type(_, ty) if !matches!(**ty, Type::Never(_)) => (**ty).clone(),
            _ => parse_quote!(()),
        };
        Self { signature, params, result, body, owner, options }
    }

    pub fn file(&self) -> String {
        self.signature.ident.span().unwrap().file()
    }

    /// A trait's method that takes or gives `Self` by value can have a body only if that is sized.
    pub fn require_sized_self(&mut self) {
        struct Finder(bool);
        impl Visit<'_> for Finder {
            fn visit_type(&mut self, ty: &Type) {
                let is_self =
                    |ty: &Type| matches!(ty, Type::Path(path) if path.path.is_ident("Self"));
                match ty {
                    Type::Reference(reference) if is_self(&reference.elem) => {}
                    _ if is_self(ty) => self.0 = true,
                    _ => visit::visit_type(self, ty),
                }
            }
        }
        let mut finder = Finder(false);
        self.params.iter().for_each(|param| finder.visit_type(&param.ty));
        finder.visit_return_type(&self.signature.output);
        if finder.0 {
            let predicates = &mut self.signature.generics.make_where_clause().predicates;
            predicates.push(parse_quote!(Self: ::core::marker::Sized));
        }
    }

    /// See `cubecl_core::lower::probe::call`. `origin` says where a method is declared, and `original` is
    /// the host's function if that is a free one.
    pub fn companion(
        &self,
        vis: &TokenStream,
        name: &Ident,
        lowering: &TokenStream,
        origin: &str,
        original: Option<&Ident>,
    ) -> TokenStream {
        let (private, quiet) = (private(Span::call_site()), quiet());
        let arguments = generic_arguments(&self.signature.generics);
        let (first, signature, mut elided) =
            (local("first"), local("signature"), Elided::default());
        let rest = quote!(#signature.params());
        let (input, receiver, all) = match (self.signature.receiver(), self.params.first()) {
            (Some(receiver), Some(Param { ty, .. })) => {
                let (input, this) =
                    (syn::Receiver { attrs: Vec::new(), ..receiver.clone() }, receiver.self_token);
                (quote!(#input,), elided.receiver(ty), quote!((#this, #rest)))
            }
            (_, Some(Param { ty, .. })) => {
                (quote!(#first: #ty,), parse_quote!(()), quote!((#first, #rest)))
            }
            (_, None) => (quote!(), parse_quote!(()), rest),
        };
        let result = elided.result(&self.result);
        let mut generics = self.signature.generics.clone();
        elided.declare(&mut generics, &self.owner.generics, self.owner.this.is_some());
        let (generics, _, where_clause) = generics.split_for_impl();
        let types = list(self.params.iter().skip(1).map(|param| &param.ty));

        let params = local("params");
        let mut body =
            quote!(#private::companion(#lowering::<#(#arguments),*>, &#params, #signature));
        if let Some(original) = original {
            let turbofish = (!arguments.is_empty()).then(|| quote!(::<#(#arguments),*>));
            // A call tells the arguments for any `impl Trait`.
            let names =
                Vec::from_iter((0..self.params.len()).map(|index| local(&index.to_string())));
            let (pattern, function, companion) =
                (list(names.iter()), local("function"), local("companion"));
            body = quote! {
                let (#companion, #function) = (#body, #original #turbofish);
                let #pattern = #params;
                unsafe { #function(#(#names),*) };
                #companion.of(#function)
            };
        }
        let origin = Ident::new(origin, Span::call_site());
        quote! {
            #[doc(hidden)]
            #[inline]
            #quiet
            #vis fn #name #generics(#input #signature: #private::Signature<#types, #result>)
                -> #private::Companion<#private::#origin, #receiver, impl #private::Callee> #where_clause
            {
                let #params = #all;
                #body
            }
        }
    }

    /// A dead statement that gives the probe of the result the bounds of its `impl Trait`s, which
    /// steer inference and which a closure cannot declare. `types` has the parameters' types.
    pub fn bound_result(&self, probe: &Ident, types: &Ident) -> TokenStream {
        let (private, arguments) =
            (private(Span::call_site()), generic_arguments(&self.signature.generics));
        let companion = match &self.owner.this {
            Some(this) => {
                let name = names::companion(&self.signature.ident);
                quote!(#this::#name)
            }
            None => quote!(Self::cube_version),
        };
        let (first, rest) = (self.params.first().map(|_| local("first")), local("rest"));
        let pattern = first.as_ref().map_or(quote!(#rest), |first| quote!((#first, #rest)));
        let first = first.iter();
        quote!({
            let #pattern = #private::params(#types);
            #companion::<#(#arguments),*>(#(#first,)* #private::Signature::with(#rest, #probe));
        })
    }

    /// The signature of the lowering.
    pub fn lowering_signature(
        &self,
        vis: &TokenStream,
        name: &Ident,
        has_body: bool,
    ) -> TokenStream {
        let (private, quiet) = (private(Span::call_site()), quiet());
        let (generics, _, where_clause) = self.signature.generics.split_for_impl();
        let (cx, args) = (local("cx"), local("args"));
        let types = list(self.params.iter().map(|param| &param.ty));
        // The language's own lowerings are then compiled only where a kernel uses them.
        let inline = (self.options.role.is_builtin() && has_body).then(|| quote!(#[inline]));
        quote! {
            #[doc(hidden)]
            #inline
            #quiet
            #vis fn #name #generics(#cx: &mut #private::Lowerer, #args: #private::Args<#types>)
                -> #private::Flow #where_clause
        }
    }

    /// The function that lowers this one.
    pub fn lowering(&self, vis: &TokenStream, name: &Ident, errors: &mut Errors) -> TokenStream {
        let signature = self.lowering_signature(vis, name, self.body.is_some());
        let private = private(Span::call_site());
        let (cx, args) = (local("cx"), local("args"));
        let Some(body) = self.body else { return quote!(#signature;) };
        if let Some(Intrinsic { lowering, .. }) = Intrinsic::of(body, self.options) {
            return quote!(#signature {
                #cx.intrinsic(#lowering, #args.0, #private::types_of(#args.1))
            });
        }
        let translated = errors.0.is_empty().then(|| body::translate(self, body, errors));
        let Some(Translation { dead, params, tree, result, sites, slots }) =
            translated.filter(|_| errors.0.is_empty())
        else {
            return quote!(#signature { #private::never() });
        };

        let comptime = self.params.iter().enumerate().filter(|(_, param)| param.is_comptime);
        let comptime = comptime.map(|(index, param)| {
            let name = param.name(index).unraw().to_string();
            quote!((#index, #name))
        });
        let (name, types) = (&self.signature.ident, local("types"));
        let (text, line) = (name.unraw().to_string(), names::line(name.span()));
        let file = self.file();
        let (math, builtin) = (self.options.math_tokens(), self.options.role.is_builtin());
        let mirrors = match builtin {
            true => quote!(use #private::{mirror::bounds_in_scope::*, number_traits::*};),
            false => {
                let implemented = self.owner.std_trait.iter().map(names::without_arguments);
                quote!(use #private::mirror::methods_in_scope::*; #(use #implemented as _;)*)
            }
        };
        let function = quote!({
            use #private::tree::*;
            static FUNCTION: Function = Function {
                name: #text,
                file: #file,
                module: ::core::module_path!(),
                line: #line,
                params: &[#(#params),*],
                comptime: &[#(#comptime),*],
                body: #tree,
                result: #result,
                slots: #slots,
                math: #math,
                builtin: #builtin,
            };
            &FUNCTION
        });
        quote! {
            #signature {
                use #private::in_scope::*;
                #mirrors
                let #types = #args.1;
                #dead
                #cx.inline(#function, &[#(#sites),*], #args.0)
            }
        }
    }
}

impl Param {
    fn new(input: &FnArg) -> Self {
        let (attributes, pattern, ty) = match input {
            FnArg::Typed(param) => (&param.attrs, (*param.pat).clone(), (*param.ty).clone()),
            FnArg::Receiver(receiver) => {
                let (name, span) = (local("self"), receiver.self_token.span);
                let (mutability, ty) = match &receiver.kind {
                    ReceiverKind::Reference(_, lifetime, mutability) => {
                        (None, quote_spanned!(span=> &#lifetime #mutability Self))
                    }
                    ReceiverKind::Typed(_, ty) => (receiver.mutability, quote!(#ty)),
                    _ => (receiver.mutability, quote_spanned!(span=> Self)),
                };
                (&receiver.attrs, parse_quote!(#mutability #name), parse_quote!(#ty))
            }
        };
        let find = |name| attributes.iter().find(|attribute| attribute.path().is_ident(name));
        let define = find("define").cloned();
        Self { pattern, ty, is_comptime: find("comptime").is_some() || define.is_some(), define }
    }

    fn validate(&self, options: &Options, errors: &mut Errors) {
        if !self.is_comptime {
            validate::ty(&self.ty, errors);
        }
        if let Some(define) = self.define.as_ref().filter(|_| options.launch.is_none()) {
            let message = "`#[define]` belongs on a parameter of a `#[cube(launch)]` function";
            errors.add(define.span(), message);
        }
    }

    /// The parameter's name, or one made from its position if it is a pattern.
    pub fn name(&self, index: usize) -> Ident {
        match &self.pattern {
            Pat::Ident(binding) => binding.ident.clone(),
            _ => quote::format_ident!("argument_{index}"),
        }
    }
}
