//! Constants and `comptime!`: host code, with what it mentions of the kernel handed to it as host values.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Pat, Stmt, UnOp, parse_quote};

use super::path::variable_name;
use super::{Both, Stage, Translator};
use crate::names::{self, local, ungrouped};
use crate::placeholder::Tests;
use crate::scoping::Scoping;
use crate::{format, macros};

/// The methods of run-time values whose results can be known while lowering.
const SIZE_METHODS: &str = "size len rank line_size";

impl Translator<'_> {
    pub(super) fn comptime(&mut self, stmts: Vec<Stmt>, span: Span) -> Both {
        let mut block = Block { brace_token: syn::token::Brace(span), stmts };
        let mut finder = Finder {
            translator: self,
            shadowed: Vec::new(),
            found: Vec::new(),
            is_verbatim: false,
            has_items: false,
            unseen: TokenStream::new(),
        };
        finder.visit_block_mut(&mut block);

        let captures = local("captures");
        let (mut typed, mut bindings, mut trees) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (name, expr)) in finder.found.into_iter().enumerate() {
            let (Both { dead, tree }, span) = (self.expr(&expr), expr.span());
            let (probe, text) = (self.probe(span, "two"), macros::source_text(&expr));
            let site =
                self.add_site(quote_spanned!(span=> #probe.capture(move || (&#probe).to_host())));
            typed.push(quote_spanned!(span=> #probe.first_ref((*#probe.second_ref(&(#dead))).cube_peel());));
            bindings.push(quote_spanned!(span=> let #name = #probe.take(#captures, #index);));
            trees.push(quote!(Expr::ToHost(#site, &#tree, #text)));
        }
        let code = Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block });
        let Both { dead, tree } = self.on_host(&code, HostCode::Comptime(&bindings, &trees), span);
        Both { dead: quote!(({ #(#typed)* #dead })), tree }
    }

    /// Runs code on the host.
    pub(super) fn on_host(&mut self, code: &Expr, kind: HostCode, span: Span) -> Both {
        let (probe, private) = (self.probe(span, "two"), names::private(span));
        if matches!(code, Expr::Block(_) | Expr::Const(_)) {
            self.source(span, &probe);
        }
        let [captures, sink] = ["captures", "sink"].map(local);
        let mut value = match kind {
            HostCode::Place => quote_spanned!(span=> #private::Evaluated::at(#sink, &#code)),
            _ => quote_spanned!(span=> #private::Evaluated::of(#sink, #code)),
        };
        // Among the arguments of an unsafe call, a `static mut` would pass for a constant.
        if self.is_unsafe && matches!(code, Expr::Path(_)) {
            value = quote_spanned! {span=> ({
                #[deny(static_mut_refs)]
                let _ = &#code;
                #value
            })};
        }
        let is_comptime = matches!(kind, HostCode::Comptime(..));
        if let Some(Tests { sees_placeholder, may_infer }) =
            self.type_params.tests(code, is_comptime)
        {
            value = quote_spanned! {span=>
                if #sees_placeholder { #private::Evaluated::sees_placeholder() } else { #value.unless_inferred(#may_infer) }
            };
        }
        let converter = match self.type_params.conversion(code) {
            Some(search) => quote_spanned!(span=> #probe.conversion(#search).cube_to_kernel()),
            None => quote_spanned!(span=> (&#probe).to_kernel()),
        };
        let site = self.add_site(quote_spanned! {span=>
            #probe.evaluate(move || (#converter, (&&#probe).has_no_cell()))
        });
        let (bindings, trees) = match kind {
            HostCode::Comptime(bindings, trees) => (bindings, trees),
            HostCode::Value | HostCode::Place => Default::default(),
        };
        Both {
            dead: quote_spanned!(span=> #probe.host(move |#captures, #sink| { #(#bindings)* #value })),
            tree: quote!(Expr::Call(#site, &[#(#trees),*])),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum HostCode<'a> {
    /// It mentions no variable.
    Value,
    /// A constant or a static that is not moved from, and so need not be `Copy`.
    Place,
    /// With the statements that bind what it mentions of the kernel, and the trees of those values.
    Comptime(&'a [TokenStream], &'a [TokenStream]),
}

/// Replaces each mention of the kernel in host code by a name.
struct Finder<'t, 'a> {
    translator: &'t mut Translator<'a>,
    /// The host code's own variables.
    shadowed: Vec<Ident>,
    found: Vec<(Ident, Expr)>,
    /// Whether this is inside a macro that may care how its arguments are spelled.
    is_verbatim: bool,
    /// Whether the host code has items, which could change what the name of a type means.
    has_items: bool,
    /// Its items, and its macros among statements and patterns, which may declare any name that they mention.
    unseen: TokenStream,
}

impl Finder<'_, '_> {
    fn stage(&self, name: &Ident) -> Option<Stage> {
        let is_shadowed = self.shadowed.contains(&name.unraw());
        let variable = self.translator.scopes.find(name).filter(|_| !is_shadowed);
        variable.map(|variable| variable.stage)
    }

    /// Such a variable is handed over whole, under its name, so that rustc resolves each mention.
    fn may_be_redeclared(&self, name: &Ident) -> bool {
        let has_glob = self.has_items && self.unseen.to_string().replace(' ', "").contains("::*");
        name != "self"
            && (has_glob
                || names::mentions(self.unseen.clone(), &|word| word.unraw() == name.unraw()))
    }

    /// The stage of the kernel's variable that a chain of fields and `*`s starts from.
    fn root(&self, expr: &Expr) -> Option<Stage> {
        match ungrouped(expr) {
            Expr::Path(path) => {
                self.stage(&variable_name(path).filter(|name| !self.may_be_redeclared(name))?)
            }
            Expr::Field(field) => self.root(&field.base),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => self.root(&unary.expr),
            _ => None,
        }
    }

    /// Whether an expression is lowered as a whole, because its parts may be run-time values.
    fn is_lowered(&self, expr: &Expr) -> bool {
        let is_uncertain = |expr| self.root(expr).is_some_and(|stage| stage != Stage::Comptime);
        match expr {
            Expr::MethodCall(call) => {
                let may_be_another = self.has_items
                    && names::mentions(self.unseen.clone(), &|word| {
                        word == "use" || word == "trait"
                    });
                call.args.is_empty()
                    && !may_be_another
                    && names::is_among(&call.method, SIZE_METHODS)
                    && is_uncertain(&call.receiver)
            }
            Expr::Call(call) => {
                !self.has_items
                    && call.args.is_empty()
                    && matches!(&*call.func, Expr::Path(path) if names::last(&path.path) == "size_of")
            }
            Expr::Path(path) => {
                let name = names::last(&path.path);
                name == "self"
                    || name.to_string().starts_with("CUBE_DIM") && names::is_position(&path.path)
            }
            Expr::Unary(_) => self.root(expr).is_some(),
            _ => matches!(expr, Expr::Field(_)) && is_uncertain(expr),
        }
    }

    /// A variable keeps its name, as macros and format strings may use it.
    fn variable(&mut self, name: &Ident) {
        match self.stage(name) {
            Some(Stage::Parameter) => self.translator.errors.add(name.span(), format!(
                "`{name}` is a run-time value, and `comptime!` runs before the kernel does; mark \
                 the parameter `#[comptime]`"
            )),
            Some(_) => self.found.push((name.clone(), parse_quote!(#name))),
            None => {}
        }
    }

    fn variables_in(&mut self, tokens: TokenStream) {
        for token in tokens {
            match token {
                TokenTree::Ident(name) => self.variable(&name),
                TokenTree::Group(group) => self.variables_in(group.stream()),
                _ => {}
            }
        }
    }
}

impl Scoping for Finder<'_, '_> {
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let mark = self.shadowed.len();
        visit(self);
        self.shadowed.truncate(mark);
    }

    fn declare(&mut self, pattern: &Pat) {
        struct Names<'a>(&'a mut Vec<Ident>, &'a mut TokenStream);
        impl Visit<'_> for Names<'_> {
            fn visit_pat_ident(&mut self, binding: &syn::PatIdent) {
                self.0.push(binding.ident.unraw());
                syn::visit::visit_pat_ident(self, binding);
            }

            fn visit_macro(&mut self, call: &syn::Macro) {
                call.to_tokens(self.1);
            }
        }
        Names(&mut self.shadowed, &mut self.unseen).visit_pat(pattern);
    }
}

impl VisitMut for Finder<'_, '_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if !self.is_verbatim && self.is_lowered(expr) {
            let name = local(&format!("captured_{}", self.found.len()));
            self.found.push((name.clone(), std::mem::replace(expr, parse_quote!(#name))));
            return;
        }
        match expr {
            Expr::Path(path) if names::is_position(&path.path) => {
                let message =
                    "a position is a run-time value, and `comptime!` runs before the kernel does";
                self.translator.errors.add(path.span(), message);
            }
            Expr::Path(path) => variable_name(path).iter().for_each(|name| self.variable(name)),
            _ => self.walk_expr(expr),
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        for statement in &block.stmts {
            self.has_items |= matches!(statement, Stmt::Item(_));
            let is_known = |path| names::is_among(&names::last(path), macros::TAKING_VALUES);
            match statement {
                Stmt::Item(item) => item.to_tokens(&mut self.unseen),
                Stmt::Macro(call) if !is_known(&call.mac.path) => call.to_tokens(&mut self.unseen),
                _ => {}
            }
        }
        self.scoped(|this| visit_mut::visit_block_mut(this, block));
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        self.walk_local(local);
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.walk_arm(arm);
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let Ok(mut args) = macros::arguments(call) else {
            return self.variables_in(call.tokens.clone());
        };
        let (name, was_verbatim) = (names::last(&call.path), self.is_verbatim);
        self.is_verbatim |= !names::is_among(&name, macros::TAKING_VALUES);
        let count = if name == "matches" { 1 } else { args.len() };
        for arg in args.iter_mut().take(count) {
            let named = format::literal(arg).map(|text| format::captured_names(&text));
            named.iter().flatten().for_each(|name| self.variable(name));
            self.visit_expr_mut(arg);
        }
        if !self.is_verbatim {
            call.tokens = quote!(#(#args),*);
        }
        self.is_verbatim = was_verbatim;
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}
