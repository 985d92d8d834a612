//! The companion and the lowering of one function.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, Block, Expr, FnArg, GenericParam, Generics, Ident, Pat, ReceiverKind, ReturnType,
    Signature, Stmt, Token, Type, parse_quote,
};

use crate::Errors;
use crate::body::{self, Translator};
use crate::names::{self, MirrorBounds, local, private, quiet};
use crate::options::Options;

/// A function as the lowering sees it.
pub struct Function<'a> {
    /// With the mirrors of its bounds.
    pub signature: Signature,
    pub params: Vec<Param>,
    pub body: Option<&'a Block>,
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

/// Whether some syntax has an `impl Trait` in it.
pub fn is_opaque(syntax: &impl ToTokens) -> bool {
    names::mentions(syntax.to_token_stream(), &|word| word == "impl")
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
fn list(items: impl DoubleEndedIterator<Item = impl ToTokens>) -> TokenStream {
    items.rfold(quote!(()), |tail, head| quote!((#head, #tail)))
}

impl<'a> Function<'a> {
    pub fn new(
        signature: &Signature,
        body: Option<&'a Block>,
        options: &'a Options,
        errors: &mut Errors,
    ) -> Self {
        let mut signature = signature.clone();
        if !options.role.is_builtin() {
            MirrorBounds.visit_signature_mut(&mut signature);
        }
        check_signature(&signature, options, errors);
        let params = signature.inputs.iter().map(Param::new).collect();
        Self { signature, params, body, options }
    }

    fn result(&self) -> TokenStream {
        match &self.signature.output {
            ReturnType::Type(_, ty) if !matches!(**ty, Type::Never(_)) => ty.to_token_stream(),
            _ => quote!(()),
        }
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

    /// The function with the same parameters that gives the result and the callee. `original` is
    /// the path of the user's function.
    pub fn companion(
        &self,
        vis: &TokenStream,
        name: &Ident,
        lowering: &TokenStream,
        original: &TokenStream,
    ) -> TokenStream {
        let (private, quiet, result) = (private(Span::call_site()), quiet(), self.result());
        let (generics, _, where_clause) = self.signature.generics.split_for_impl();
        let arguments = generic_arguments(&self.signature.generics);
        let (mut inputs, mut values) = (Vec::new(), Vec::new());
        for (index, (input, Param { ty, .. })) in
            self.signature.inputs.iter().zip(&self.params).enumerate()
        {
            let value = match input {
                FnArg::Receiver(receiver) => receiver.self_token.to_token_stream(),
                FnArg::Typed(_) => local(&index.to_string()).into_token_stream(),
            };
            inputs.push(if let FnArg::Receiver(receiver) = input {
                quote!(#receiver)
            } else {
                quote!(#value: #ty)
            });
            values.push(value);
        }
        let (all, packed) = (local("all"), list(values.iter()));
        // Only the user's own function can give a value of its opaque type.
        let value = if is_opaque(&self.signature.output) {
            let names: Vec<_> = (0..values.len()).map(|index| local(&index.to_string())).collect();
            let unpacked = list(names.iter());
            quote!({ let #unpacked = #all; unsafe { #original::<#(#arguments),*>(#(#names),*) } })
        } else {
            quote!(#private::never())
        };
        quote! {
            #[doc(hidden)]
            #[inline]
            #quiet
            #vis fn #name #generics(#(#inputs),*) -> (#result, impl #private::Callee) #where_clause {
                let #all = #packed;
                let callee = #private::callee(#lowering::<#(#arguments),*>, &#all);
                (#value, callee)
            }
        }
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

    /// The function that lowers this one, after running `guard`.
    pub fn lowering(
        &self,
        vis: &TokenStream,
        name: &Ident,
        guard: &TokenStream,
        errors: &mut Errors,
    ) -> TokenStream {
        let signature = self.lowering_signature(vis, name, self.body.is_some());
        let private = private(Span::call_site());
        let (cx, args) = (local("cx"), local("args"));
        let Some(body) = self.body else { return quote!(#signature;) };
        if let Some(Intrinsic { lowering, .. }) = Intrinsic::of(body, self.options) {
            return quote!(#signature {
                let lower: fn(&mut #private::Lowerer, &[#private::Value]) -> #private::Flow = #lowering;
                lower(#cx, &#args.0)
            });
        }

        body::check_attributes(body, errors);
        let name = &self.signature.ident;
        let mut translator = Translator::new(names::line(name.span()), errors);
        let (dead_params, params): (Vec<_>, Vec<_>) = self
            .params
            .iter()
            .map(|param| translator.param(param))
            .map(|both| (both.dead, both.tree))
            .unzip();
        let body::Both { dead, tree } =
            translator.block(&annotate_tail(body, &self.signature.output));
        let (probes, sites, slots) = translator.finish();
        if !errors.0.is_empty() {
            return quote!(#signature { #private::never() });
        }

        let comptime = self.params.iter().enumerate().filter(|(_, param)| param.is_comptime);
        let comptime = comptime.map(|(index, param)| {
            let name = param.name(index).unraw().to_string();
            quote!((#index, #name))
        });
        let result =
            Some(self.result()).filter(|result| !is_opaque(result)).map(|ty| quote!(-> #ty));
        let (dead_params, types) = (list(dead_params.iter()), local("types"));
        let (text, line) = (name.unraw().to_string(), names::line(name.span()));
        let file = name.span().unwrap().file();
        let (math, builtin) = (self.options.math_tokens(), self.options.role.is_builtin());
        quote!(#signature {
            use #private::in_scope::*;
            #guard
            let #types = #args.1;
            #(#probes)*
            let _ = || #result {
                loop {}
                let #dead_params = #private::params(#types);
                #dead
            };
            #cx.inline(
                {
                    use #private::tree::*;
                    static FUNCTION: Function = Function {
                        name: #text,
                        file: #file,
                        line: #line,
                        params: &[#(#params),*],
                        comptime: &[#(#comptime),*],
                        body: #tree,
                        slots: #slots,
                        math: #math,
                        builtin: #builtin,
                    };
                    &FUNCTION
                },
                &[#(#sites),*],
                #args.0,
            )
        })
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

    /// The parameter's name, or one made from its position if it is a pattern.
    pub fn name(&self, index: usize) -> Ident {
        match &self.pattern {
            Pat::Ident(binding) => binding.ident.clone(),
            _ => quote::format_ident!("argument_{index}"),
        }
    }
}

/// The dead copy cannot name an `impl Fn(A)` result, so the closure that it ends in is told `A`.
fn annotate_tail(body: &Block, output: &ReturnType) -> Block {
    let mut body = body.clone();
    if let ReturnType::Type(_, ty) = output
        && let Type::ImplTrait(opaque) = &**ty
        && let Some(syn::TypeParamBound::Trait(bound)) = opaque.bounds.first()
        && let Some(syn::PathArguments::Parenthesized(call)) =
            bound.path.segments.last().map(|last| &last.arguments)
        && let Some(Stmt::Expr(Expr::Closure(closure), None)) = body.stmts.last_mut()
    {
        for (param, ty) in closure.inputs.iter_mut().zip(&call.inputs) {
            if !matches!(param, Pat::Type(_)) {
                *param = Pat::Type(parse_quote!(#param: #ty));
            }
        }
    }
    body
}

fn check_signature(signature: &Signature, options: &Options, errors: &mut Errors) {
    if let Some(token) = &signature.asyncness {
        errors.add(token.span, "a kernel cannot be `async`; launches are already asynchronous");
    }
    if let ReturnType::Type(_, ty) = &signature.output {
        body::check_type(ty, errors);
        if matches!(**ty, Type::Never(_)) {
            errors.add(ty.span(), "a `#[cube]` function cannot return `!`; use `panic!` or `terminate!` in its caller");
        }
    }
    for param in signature.inputs.iter().map(Param::new) {
        if !param.is_comptime {
            body::check_type(&param.ty, errors);
        }
        if let Some(define) = param.define.filter(|_| options.launch.is_none()) {
            errors.add(
                define.span(),
                "`#[define]` belongs on a parameter of a `#[cube(launch)]` function",
            );
        }
    }
}
