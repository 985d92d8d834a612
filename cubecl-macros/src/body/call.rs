//! Calls. `cubecl_core::lower::probe::call` and `method` explain what the dead copy does with them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprMethodCall, ExprPath, Ident, Path, PathArguments};

use super::{Both, Translator, without_expectation};
use crate::names::{self, Case, list, local_at, ungrouped};
use crate::numbers;

/// The most arguments that `Signature` has a method for.
const MAX_ARGUMENTS: usize = 32;

/// The free functions of std that kernels have, each with its module.
const STD_FUNCTIONS: [(&str, &str); 8] = [
    ("mem", "swap replace take size_of align_of discriminant transmute drop forget"),
    ("array", "from_fn from_mut from_ref repeat"),
    ("hint", "assert_unchecked black_box"),
    ("ptr", "read read_unaligned read_volatile write write_unaligned write_volatile"),
    ("slice", "from_mut from_ref"),
    ("cmp", "min max min_by max_by min_by_key max_by_key"),
    ("iter", "chain empty from_fn once once_with repeat repeat_n repeat_with successors zip"),
    ("convert", "identity"),
];

/// The decoys that take `self`, `&self` and `&mut self`. rustc's error quotes their names.
fn decoy_traits(span: Span) -> [Ident; 3] {
    ["", "_", "__"]
        .map(|end| format_ident!("PutCubeOnTheOtherMethodOrCallOneByItsPath{end}", span = span))
}

/// The module of decoys for these methods.
pub(super) fn decoys(methods: &[Ident]) -> Option<TokenStream> {
    let [by_value, shared, mutable] = decoy_traits(Span::call_site());
    let private = names::private(Span::call_site());
    let body = quote!(-> #private::NoMethodComesBefore { #private::NoMethodComesBefore });
    (!methods.is_empty()).then(|| {
        quote!(mod __cube_decoys {
            pub trait #by_value: ::core::marker::Sized { #(fn #methods(self) #body)* }
            pub trait #shared { #(fn #methods(&self) #body)* }
            pub trait #mutable { #(fn #methods(&mut self) #body)* }
            impl<T> #by_value for T {}
            impl<T: ?::core::marker::Sized> #shared for T {}
            impl<T: ?::core::marker::Sized> #mutable for T {}
        })
    })
}

/// Names for the values of a callee's parameters, and the statement that binds them.
fn stand_ins(count: usize, span: Span) -> (Vec<Ident>, TokenStream) {
    let names =
        Vec::from_iter((0..count).map(|index| local_at(&format!("argument_{index}"), span)));
    let (pattern, signature) = (list(names.iter()), local_at("signature", span));
    (names, quote_spanned!(span=> let #pattern = #signature.params();))
}

impl Translator<'_> {
    pub(super) fn call(&mut self, call: &ExprCall) -> Both {
        let number = self.sources.begin_call(call);
        self.on_line(call.paren_token.span.open(), |this| {
            let callee = match ungrouped(&call.func) {
                Expr::Path(path) => match this.variable(path) {
                    Some(variable) => variable,
                    None if this.case(path) == Case::Snake => {
                        return this.function_call(path, call);
                    }
                    None => return this.constructor_call(path, call),
                },
                other => this.expr(other),
            };
            this.value_call(callee, call, number)
        })
    }

    pub(super) fn limit_arguments(&mut self, callee: &str, count: usize, span: Span) {
        if count > MAX_ARGUMENTS {
            let limit = format!("a {callee} takes at most {MAX_ARGUMENTS} arguments");
            self.errors.add(span, format!("{limit}; group some in a struct"));
        }
    }

    /// Runs `link`, which gives a `Signature` its types, and calls that with the user's arguments.
    fn call_signature(
        &mut self,
        link: &TokenStream,
        args: &[TokenStream],
        span: Span,
    ) -> TokenStream {
        self.limit_arguments("method", args.len(), span);
        let (private, signature) = (names::private(span), local_at("signature", span));
        let call = format_ident!("call_{}", args.len(), span = span);
        quote_spanned!(span=> ({ let #signature = #private::signature(); #link #signature }).#call(#(#args),*))
    }

    fn function_call(&mut self, path: &ExprPath, call: &ExprCall) -> Both {
        let (companion, (args, trees)) = (self.companion(path), self.arguments(&call.args, false));
        let span = names::last(&path.path).span();
        let (probe, private) =
            (self.probe(span, if self.is_confirmed { "two" } else { "one" }), names::private(span));
        let [function, first, signature] =
            ["function", "first", "signature"].map(|name| local_at(name, span));
        let rest = args.get(1..).unwrap_or_default();
        let dead = if self.is_confirmed {
            let (first, (stand_ins, bind)) =
                (args.first().map(|_| first), stand_ins(rest.len(), span));
            let (declared, first) = (first.iter(), Vec::from_iter(&first));
            let host =
                self.host_call_site(quote_spanned!(span=> #function(#(#first,)* #(#stand_ins),*)));
            quote_spanned! {span=> ({
                let (#function, #signature) = (#probe.second(#path), #private::signature());
                #(let #declared = #private::never();)*
                #probe.companion(#companion(#(#first,)* #signature));
                #bind
                #signature.result(#host);
                #probe
            }).second_value()(#(#args),*)}
        } else {
            let first = args.iter().take(1);
            let link = quote_spanned!(span=> #probe.companion(#companion(#(#first,)* #signature)););
            self.call_signature(&link, rest, span)
        };
        let site = self.site(&probe, if self.is_confirmed { "path" } else { "callee" }, span);
        Both { dead: self.host_call_site(dead), tree: quote!(Expr::Call(#site, &[#(#trees),*])) }
    }

    /// A function that is not called.
    pub(super) fn function_value(&mut self, path: &ExprPath) -> Both {
        let span = names::last(&path.path).span();
        let (probe, companion) = (self.probe(span, "two"), self.companion(path));
        let site = self.site(&probe, if self.is_confirmed { "path" } else { "callee" }, span);
        Both {
            dead: without_expectation(&quote_spanned!(span=> #probe.function(#path, #companion))),
            tree: quote!(Expr::Function(#site)),
        }
    }

    /// A call of the user's own function, which may be unsafe where the user's is.
    fn host_call_site(&self, call: TokenStream) -> TokenStream {
        if self.is_unsafe { quote!((unsafe { #call })) } else { call }
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> Both {
        let (Both { dead: value, tree: first }, (args, trees)) =
            (self.place(&call.receiver), self.arguments(&call.args, false));
        let span = call.method.span();
        let probe = self.probe(span, "one");
        let site = self.site(&probe, "callee", span);
        let [receiver, companion] = ["receiver", "companion"].map(|name| local_at(name, span));
        let (search, confirmation) =
            (self.search(call), self.is_confirmed.then(|| self.confirm(call)));
        let link = quote_spanned! {span=>
            let #receiver = &(#value);
            let #companion = #probe.companion(#search);
            #confirmation
        };
        Both {
            dead: self.call_signature(&link, &args, span),
            tree: quote!(Expr::MethodCall(#site, &[#first, #(#trees),*])),
        }
    }

    /// A search for a companion, among those of numbers too.
    fn with_numbers(&self, search: TokenStream) -> TokenStream {
        let private = names::private(Span::call_site());
        if self.is_confirmed {
            quote!(({ use #private::number_traits::*; #search }))
        } else {
            search
        }
    }

    /// Finds a method's companion. An operator's or a hasher's counts only if the user's code has its trait.
    fn search(&self, call: &ExprMethodCall) -> TokenStream {
        let ExprMethodCall { method, turbofish, .. } = call;
        let (span, name) = (method.span(), names::companion(method));
        let [receiver, signature, imported, with, without] =
            ["receiver", "signature", "imported", "with", "without"]
                .map(|name| local_at(name, span));
        let on = |value: &Ident| {
            self.with_numbers(quote_spanned!(span=> (*#value).#name #turbofish(#signature)))
        };
        let private = names::private(span);
        if self.is_confirmed && numbers::is_method(method) {
            let search = on(&with);
            return quote_spanned!(span=> { let #with = #private::receiver(#receiver).cube_search(); #search });
        }
        if !(names::is_operator(method) || names::is_hashing(method)) || turbofish.is_some() {
            return on(&receiver);
        }
        let with_operators = |search| quote_spanned!(span=> { use #private::mirror::operator_companions::*; #search });
        if !self.is_confirmed {
            return with_operators(on(&receiver));
        }
        let question = match names::is_among(method, "neg not") {
            _ if names::is_among(method, "deref deref_mut") => {
                quote_spanned!(span=> #imported.first(#private::Operators.#method().cube_imported()))
            }
            _ if names::is_hashing(method) => {
                quote_spanned!(span=> #imported.first(#private::Operators.finish().cube_imported()))
            }
            true => quote_spanned!(span=> #imported.first(#private::Operators.#method())),
            false => quote_spanned!(span=> #private::Operators.#method(#imported)),
        };
        let (first, second) = (with_operators(on(&with)), on(&without));
        quote_spanned!(span=> {
            let #imported = #private::one();
            #question;
            let (#with, #without) = #imported.route(#receiver);
            #imported.choose(#first, #second)
        })
    }

    /// Statements that fail to compile unless the host calls the method of the companion.
    fn confirm(&mut self, call: &ExprMethodCall) -> TokenStream {
        let ExprMethodCall { method, turbofish, args, .. } = call;
        if !self.methods.contains(method) {
            self.methods.push(method.clone());
        }
        let (span, private) = (method.span(), names::private(method.span()));
        let [receiver, companion, signature, earlier] =
            ["receiver", "companion", "signature", "earlier"].map(|name| local_at(name, span));
        let [by_value, shared, mutable] = decoy_traits(span);
        let (stand_ins, bind) = stand_ins(args.len(), span);
        let host = self.host_call_site(
            quote_spanned!(span=> #companion.receiver().#method #turbofish(#(#stand_ins),*)),
        );
        let hidden_mirror = format!(
            "Rust calls an inherent `{method}` here, which hides std's and is not `#[cube]`; put \
             `#[cube]` on its impl, or call std's by its path"
        );
        let hidden_method = format!(
            "Rust calls another `{method}` here than the `#[cube]` trait's, or that is deprecated; put \
             `#[cube]` on the other, or call the trait's by its path: `Trait::{method}(x)`"
        );
        quote_spanned! {span=>
            let #earlier = #companion.earlier(#receiver, #private::one::<&dyn __cube_decoys::#shared>());
            {
                use __cube_decoys::#mutable as _;
                #private::decoys((*#earlier.0).#method(), (*#earlier.1).#method(), (*#earlier.2).#method());
            }
            {
                use __cube_decoys::#by_value as _;
                #private::decoy(#earlier.3.cube_by_value().#method());
            }
            {
                use __cube_decoys::#shared as _;
                #private::decoy((*#earlier.4).#method());
            }
            #bind
            #[deny(unused_imports, reason = #hidden_mirror)]
            #[deny(unfulfilled_lint_expectations)]
            #[expect(deprecated_in_future, reason = #hidden_method)]
            {
                use #private::std_traits::*;
                #signature.result(#host);
                #companion.cube_vouch();
            }
            {
                use #private::number_traits::*;
                #signature.result(#host);
            }
        }
    }

    /// The type that a path goes through, if that is spelled as a number with such a method.
    fn number_with(&self, path: &ExprPath) -> Option<TokenStream> {
        let (ty, name) = match (&path.qself, &Vec::from_iter(&path.path.segments)[..]) {
            (Some(qself), [_]) => (qself.ty.to_token_stream(), names::type_name(&qself.ty)?),
            (None, [owner, _]) => (owner.to_token_stream(), owner.ident.clone()),
            _ => return None,
        };
        let name = if name == "Self" { self.own_type.clone()? } else { name };
        (self.is_confirmed && numbers::has_method(&name, &names::last(&path.path))).then_some(ty)
    }

    /// The path of the companion of the function at a path.
    fn companion(&self, path: &ExprPath) -> TokenStream {
        let (Some(function), owner) = (path.path.segments.last(), names::parent(&path.path)) else {
            return TokenStream::new();
        };
        let (name, arguments, span) = (&function.ident, &function.arguments, function.ident.span());
        let (method, private) = (names::companion(name), names::private(span));
        let parent = owner.segments.last().map(|segment| &segment.ident);
        let is_std = |&(module, functions): &(&str, &str)| {
            parent.is_some_and(|parent| parent == module)
                && names::is_among(name, functions)
                && is_in_std(&owner)
        };
        if let Some(number) = self.number_with(path) {
            let method = numbers::path_companion(name);
            return quote_spanned!(span=> <#private::Inherent<#number>>::#method #arguments);
        }
        let associated = match (&path.qself, parent) {
            (Some(qself), Some(_)) if qself.position == owner.segments.len() => {
                let (ty, implemented) = (&qself.ty, names::mirror(&owner).unwrap_or(owner));
                quote!(<#ty as #implemented>::#method #arguments)
            }
            (None, Some(parent)) if names::is_type(parent) => {
                let owner = names::mirror(&owner).unwrap_or(owner);
                quote!(#owner::#method #arguments)
            }
            (Some(_), _) => {
                let mut path = path.clone();
                path.path
                    .segments
                    .last_mut()
                    .into_iter()
                    .for_each(|segment| segment.ident = method.clone());
                path.into_token_stream()
            }
            _ if let Some((module, _)) = STD_FUNCTIONS.into_iter().find(is_std) => {
                let module = Ident::new(module, span);
                return quote_spanned!(span=> #private::mirror::functions::#module::#name::cube_version #arguments);
            }
            // An import of a `#[cube]` function brings its struct along, which then hides the mirror's.
            (_, None) if let Some(module) = module_if_imported(name) => {
                let alias = local_at("function_type", span);
                return quote_spanned! {span=> ({
                    use #private::mirror::functions::#module::#name as #alias;
                    { use #name as #alias; <#alias>::cube_version #arguments }
                })};
            }
            _ => return free_companion(&path.path, arguments),
        };
        let associated = self.with_numbers(associated);
        match names::is_operator(name) {
            true => {
                quote_spanned!(span=> ({ use #private::mirror::operator_companions::*; #associated }))
            }
            false => associated,
        }
    }
}

fn free_companion(path: &Path, arguments: &PathArguments) -> TokenStream {
    let function = names::without_arguments(path);
    // If there is no such type, rustc's error names this macro, which names the cause.
    let (span, private) = (function.span(), names::private(names::last(path).span()));
    quote_spanned!(span=> <#private::only_cube_functions_can_be_called!(#function)>::cube_version #arguments)
}

/// Whether a module's path is its bare name, or starts at std.
fn is_in_std(module: &Path) -> bool {
    module.segments.len() <= 1 || names::is_among(&module.segments[0].ident, "core std")
}

/// The module of std's that a function of this bare name is taken to be from, unless it is the user's.
fn module_if_imported(name: &Ident) -> Option<Ident> {
    let module = match &*name.to_string() {
        // These are far more often the user's own.
        "read" | "write" => return None,
        "from_mut" | "from_ref" => "slice",
        "repeat" => "iter",
        _ => STD_FUNCTIONS.iter().find(|(_, functions)| names::is_among(name, functions))?.0,
    };
    Some(Ident::new(module, name.span()))
}
