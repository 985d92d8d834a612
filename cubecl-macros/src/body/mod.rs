//! Translates a function's body twice in one walk: into the copy that rustc only type-checks, and
//! into the tree of `cubecl_core::lower::syntax`.

mod call;
mod calling;
mod cast;
mod closure;
mod coerce;
mod comptime;
mod control;
mod expr;
mod nested;
mod path;
mod pattern;
mod plain;
mod scope;
mod statement;
mod variant;

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, Ident, Member, Pat};

use crate::function::{Function, Param};
use crate::names::{self, Position, list, local, local_at, private};
use crate::placeholder::TypeParams;
use crate::{Errors, opaque};
use nested::called_functions;
use plain::Sources;
use scope::{Scopes, Stage};

/// What a lowering is made of.
pub struct Translation {
    /// Statements that declare the probes, and the dead copy that gives them their types.
    pub dead: TokenStream,
    pub params: Vec<TokenStream>,
    pub tree: TokenStream,
    /// The site of the result's type.
    pub result: u32,
    pub sites: Vec<TokenStream>,
    pub slots: u32,
}

pub fn translate(function: &Function, body: &Block, errors: &mut Errors) -> Translation {
    let (Function { signature, owner, .. }, body) = (function, &with_plain_uninit(body));
    let (span, is_confirmed) = (signature.ident.span(), !function.options.role.is_builtin());
    let type_params = owner.type_params(&signature.generics, opaque::is_opaque(&signature.inputs));
    let mut this = Translator {
        errors,
        is_confirmed,
        is_unsafe: matches!(signature.safety, syn::Safety::Unsafe(_)),
        type_params: if is_confirmed { type_params } else { TypeParams::default() },
        scopes: Scopes::default(),
        probes: Vec::new(),
        sites: Vec::new(),
        or_patterns: 0,
        preamble: Vec::new(),
        methods: Vec::new(),
        witnesses: HashMap::new(),
        cast_down: Vec::new(),
        merging: Vec::new(),
        merged: Vec::new(),
        declares_mutable_closure: false,
        sources: Sources::default(),
        result: local("result"),
        line: names::line(span),
        file: function.file(),
        own_type: owner.name.clone(),
        called: called_functions(body),
    };
    this.result = this.probe(span, "one");
    let result = this.site(&this.result.clone(), "ty", span);
    let (params, checks): (Vec<_>, TokenStream) =
        function.params.iter().map(|param| this.param(param)).unzip();
    let (dead_params, params) = Both::unzip(params);
    let Both { dead, tree } = this.block(body);

    let Translator { scopes, probes, sites, methods, type_params, result: probe, .. } = this;
    let (decoys, fallbacks) = (call::decoys(&methods), type_params.fallbacks());
    let variables = is_confirmed.then(|| scopes.confirmations());
    let dead = never_run(function, &probe, &dead_params, &quote!(#checks #dead));
    let plain =
        (!this.sources.is_empty()).then(|| plain_copy(function, body, this.sources, &this.merged));
    let dead = quote! {
        #decoys #fallbacks
        #(#probes)*
        let _ = || { loop {} #variables #dead };
        #plain
    };
    Translation { dead, params, tree, result, sites, slots: scopes.slots() }
}

/// A body with `MaybeUninit::uninit()` in place of the same in a `const`, where the host would make a
/// value that cannot be read.
fn with_plain_uninit(body: &Block) -> Block {
    struct Rewriter;

    impl VisitMut for Rewriter {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            if let Expr::Const(constant) = expr
                && let [syn::Stmt::Expr(call @ Expr::Call(syn::ExprCall { func, .. }), None)] =
                    &constant.block.stmts[..]
                && let Expr::Path(path) = &**func
                && names::last(&path.path) == "uninit"
                && names::last(&names::parent(&path.path)) == "MaybeUninit"
            {
                *expr = call.clone();
            }
            syn::visit_mut::visit_expr_mut(self, expr);
        }
    }

    let mut body = body.clone();
    Rewriter.visit_block_mut(&mut body);
    body
}

/// Dead statements that type-check a copy of the body, and give its result's type to a probe.
fn never_run(
    function: &Function,
    result: &Ident,
    params: &[impl ToTokens],
    body: &TokenStream,
) -> TokenStream {
    let (private, params, types) =
        (private(Span::call_site()), list(params.iter()), local("types"));
    let (bounds, output) = match &function.result {
        ty if opaque::is_opaque(ty) => (function.bound_result(result, &types), quote!()),
        ty => (quote!(), quote!(-> #ty)),
    };
    // After `loop {}` the borrow checker reads nothing.
    quote! {
        #bounds
        #result.body(|| #output {
            loop {}
            let #params = #private::params(#types);
            #body
        });
    }
}

/// Statements that hold the plain copy, and compare its sources with those of the dead copy.
fn plain_copy(
    function: &Function,
    body: &Block,
    dead: Sources,
    merged: &[Position],
) -> TokenStream {
    let (body, probes, plain) = plain::copy(body, merged, &dead);
    let (private, result) = (private(Span::call_site()), local("plain_result"));
    let is_unsafe = matches!(function.signature.safety, syn::Safety::Unsafe(_));
    let body = if is_unsafe { quote!(unsafe { #body }) } else { quote!(#body) };
    let params = Vec::from_iter(function.params.iter().map(|param| &param.pattern));
    let copy = never_run(function, &result, &params, &body);
    let (file, dead, plain) = (function.file(), dead.types(), plain.types());
    quote! {
        let #result = #private::one();
        #probes
        let _ = || { loop {} #copy };
        #private::confirm_sources(#file, #dead, #plain)?;
    }
}

/// One piece of syntax in both forms.
#[derive(Clone, Default)]
pub struct Both {
    pub dead: TokenStream,
    pub tree: TokenStream,
}

impl Both {
    /// `Some(&tree)` or `None`.
    fn optional(both: Option<&Self>) -> TokenStream {
        both.map_or(quote!(None), |Self { tree, .. }| quote!(Some(&#tree)))
    }

    fn unzip(all: impl IntoIterator<Item = Self>) -> (Vec<TokenStream>, Vec<TokenStream>) {
        all.into_iter().map(|both| (both.dead, both.tree)).unzip()
    }
}

struct Translator<'a> {
    errors: &'a mut Errors,
    /// Whether rustc is to confirm each name. The language's own code is tested instead, and calls
    /// functions that the host does not have.
    is_confirmed: bool,
    is_unsafe: bool,
    type_params: TypeParams,
    scopes: Scopes,
    /// The statement that declares each probe.
    probes: Vec<TokenStream>,
    /// The expression for each site.
    sites: Vec<TokenStream>,
    /// How many `|` patterns there have been.
    or_patterns: u32,
    /// Dead statements for the start of the current block, where its items are in scope.
    preamble: Vec<TokenStream>,
    /// The methods that need decoys.
    methods: Vec<Ident>,
    /// The site that identifies the variant of each pattern that has one.
    witnesses: HashMap<*const Pat, u32>,
    /// The expressions that the enclosing casts hand their types down to.
    cast_down: Vec<*const Expr>,
    /// The closures still to come whose values may meet another function's.
    merging: Vec<*const Expr>,
    /// Those so far that rustc may turn into function pointers.
    merged: Vec<Position>,
    /// Whether the next closure is all that a `let mut` gives its variable.
    declares_mutable_closure: bool,
    sources: Sources,
    /// The probe for the result of the enclosing function or closure.
    result: Ident,
    /// The line that the enclosing tree is on.
    line: u32,
    file: String,
    /// The name of the type whose impl this is.
    own_type: Option<Ident>,
    /// The body's own functions that its kernel code names.
    called: Vec<Ident>,
}

impl Translator<'_> {
    /// A new probe of one type or of two.
    fn probe(&mut self, span: Span, types: &str) -> Ident {
        let name = local_at(&format!("probe_{}", self.probes.len()), span);
        let (private, types) = (private(span), Ident::new(types, span));
        self.probes.push(quote!(let #name = #private::#types();));
        name
    }

    /// Notes a probe of something that the plain copy probes too.
    fn source(&mut self, span: Span, probe: &Ident) {
        if self.is_confirmed {
            self.sources.add(span, probe);
        }
    }

    fn add_site(&mut self, site: TokenStream) -> u32 {
        self.sites.push(site);
        self.sites.len() as u32 - 1
    }

    /// A site that asks a probe one question. rustc's complaints about the answer go to `span`.
    fn site(&mut self, probe: &Ident, question: &str, span: Span) -> u32 {
        let question = Ident::new(question, span);
        self.add_site(quote_spanned!(span=> #probe.#question()))
    }

    /// Passes dead code through a new probe, and asks that about its type.
    fn ask(&mut self, dead: &impl ToTokens, question: &str, span: Span) -> (TokenStream, u32) {
        let probe = self.probe(span, "one");
        (quote_spanned!(span=> #probe.first(#dead)), self.site(&probe, question, span))
    }

    /// Refuses syntax that is valid only elsewhere, as `_` is on the left of an assignment.
    fn misplaced(&mut self, span: Span) -> Both {
        self.errors.add(span, "this cannot be used here in a kernel");
        Both::default()
    }

    /// Translates something on the line of `span`.
    fn on_line(&mut self, span: Span, translate: impl FnOnce(&mut Self) -> Both) -> Both {
        // A macro from another file counts as the line that calls it.
        let is_local = names::line(span) == self.line || span.unwrap().file() == self.file;
        let line = if is_local { names::line(span) } else { self.line };
        let outer = std::mem::replace(&mut self.line, line);
        let Both { dead, tree } = translate(self);
        self.line = outer;
        Both { dead, tree: if line == outer { tree } else { quote!(Expr::At(#line, &#tree)) } }
    }

    fn scoped<T>(&mut self, translate: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.scopes.mark();
        let result = translate(self);
        self.scopes.restore(mark);
        result
    }

    fn param(&mut self, param: &Param) -> (Both, TokenStream) {
        let is_self =
            matches!(&param.pattern, syn::Pat::Ident(binding) if binding.ident == local("self"));
        let stage = match (param.is_comptime, is_self) {
            (true, _) => Stage::Comptime,
            (_, true) => Stage::Unknown,
            _ => Stage::Parameter,
        };
        self.parameter(&param.pattern, stage)
    }

    fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> (Vec<TokenStream>, Vec<TokenStream>) {
        Both::unzip(exprs.into_iter().map(|expr| self.expr(expr)).collect::<Vec<_>>())
    }
}

/// Keeps the type that is expected of some dead code from reaching the probe in it, where rustc
/// would demand that type and not merely hope for it.
fn without_expectation(dead: &TokenStream) -> TokenStream {
    quote!((#dead,).0)
}

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}
