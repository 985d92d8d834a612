//! Translates a function's body twice in one walk: into the copy that rustc only type-checks, and
//! into the tree of `cubecl_core::syntax`.

mod comptime;
mod control;
mod expr;
mod format;
mod macros;
mod path;
mod pattern;
mod scope;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Attribute, Block, Expr, Ident, Member, Stmt, Type};

use crate::Errors;
use crate::function::Param;
use crate::names::{self, local, private};
use scope::{Scopes, Stage};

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

pub struct Translator<'a> {
    errors: &'a mut Errors,
    scopes: Scopes,
    /// The statement that declares each probe.
    probes: Vec<TokenStream>,
    /// The expression for each site.
    sites: Vec<TokenStream>,
    /// Dead statements for the start of the current block: the probes of its patterns' constants.
    preamble: Vec<TokenStream>,
    /// The line that the enclosing tree is on.
    line: u32,
}

impl<'a> Translator<'a> {
    pub fn new(line: u32, errors: &'a mut Errors) -> Self {
        Self {
            errors,
            scopes: Scopes::default(),
            probes: Vec::new(),
            sites: Vec::new(),
            preamble: Vec::new(),
            line,
        }
    }

    /// The probes' declarations, the sites, and the number of slots.
    pub fn finish(self) -> (Vec<TokenStream>, Vec<TokenStream>, u32) {
        (self.probes, self.sites, self.scopes.slots())
    }

    /// A new probe of one type or of two.
    fn probe(&mut self, span: Span, types: &str) -> Ident {
        let mut name = local(&format!("probe_{}", self.probes.len()));
        // With any span but the user's own, rustc would point at the attribute.
        name.set_span(span);
        let (private, types) = (private(span), Ident::new(types, span));
        self.probes.push(quote!(let #name = #private::#types();));
        name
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

    fn refuse(&mut self, span: Span, message: impl std::fmt::Display) -> Both {
        self.errors.add(span, message);
        Both::default()
    }

    /// Translates something on the line of `span`.
    fn on_line(&mut self, span: Span, translate: impl FnOnce(&mut Self) -> Both) -> Both {
        let line = names::line(span);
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

    pub fn param(&mut self, param: &Param) -> Both {
        let is_self =
            matches!(&param.pattern, syn::Pat::Ident(binding) if binding.ident == local("self"));
        let stage = match (param.is_comptime, is_self) {
            (true, _) => Stage::Comptime,
            (_, true) => Stage::Unknown,
            _ => Stage::Parameter,
        };
        self.irrefutable(&param.pattern, stage)
    }

    pub fn block(&mut self, block: &Block) -> Both {
        let outer = std::mem::take(&mut self.preamble);
        let (mut dead, mut statements, mut tail) = (Vec::new(), Vec::new(), None);
        self.scoped(|this| {
            for (index, statement) in block.stmts.iter().enumerate() {
                let (both, semicolon) = match statement {
                    Stmt::Item(item) => {
                        dead.push(item.to_token_stream());
                        continue;
                    }
                    Stmt::Local(local) => (this.declaration(local), true),
                    Stmt::Expr(expr, semicolon) => (this.expr(expr), semicolon.is_some()),
                    Stmt::Macro(call) => (this.macro_call(&call.mac), call.semi_token.is_some()),
                };
                let (code, is_tail) = (&both.dead, !semicolon && index + 1 == block.stmts.len());
                dead.push(if is_tail { quote!(#code) } else { quote!(#code;) });
                if is_tail { tail = Some(both) } else { statements.push(both.tree) }
            }
        });
        let preamble = std::mem::replace(&mut self.preamble, outer);
        let tree = match (&statements[..], &tail) {
            ([], Some(tail)) => tail.tree.clone(),
            _ => {
                let tail = Both::optional(tail.as_ref());
                quote!(Expr::Block(&[#(#statements),*], #tail))
            }
        };
        Both { dead: quote_spanned!(block.brace_token.span=> { #(#preamble)* #(#dead)* }), tree }
    }

    fn declaration(&mut self, declaration: &syn::Local) -> Both {
        let is_comptime =
            declaration.init.as_ref().is_some_and(|init| macros::is_comptime(&init.expr));
        let ty = match &declaration.pat {
            syn::Pat::Type(typed) => Some(&*typed.ty),
            _ => None,
        };
        if let Some(ty) = ty.filter(|_| !is_comptime) {
            check_type(ty, self.errors);
        }
        self.on_line(declaration.let_token.span, |this| {
            let mut init = declaration.init.as_ref().map(|init| this.expr(&init.expr));
            if let (Some(init), Some(ty @ Type::Reference(_))) = (&mut init, ty) {
                let (dead, value) = (&init.dead, local("value"));
                let (typed, site) = this.ask(&value, "depth", ty.span());
                let tree = &init.tree;
                *init = Both {
                    dead: quote!(({ let #value: #ty = #dead; #typed })),
                    tree: quote!(Expr::Coerce(&#tree, #site)),
                };
            }
            let diverge = declaration.init.as_ref().and_then(|init| init.diverge.as_ref());
            let otherwise = diverge.map(|(_, otherwise)| this.expr(otherwise));
            let Both { dead: pattern, tree } = match otherwise {
                Some(_) => this.refutable(&declaration.pat),
                None => this.irrefutable(
                    &declaration.pat,
                    if is_comptime { Stage::Comptime } else { Stage::Unknown },
                ),
            };
            let dead_init = init.as_ref().map(|Both { dead, .. }| quote!(= (#dead)));
            let dead_else = otherwise.as_ref().map(|Both { dead, .. }| quote!(else #dead));
            let (init, otherwise) =
                (Both::optional(init.as_ref()), Both::optional(otherwise.as_ref()));
            Both {
                dead: quote!(let #pattern #dead_init #dead_else),
                tree: quote!(Expr::Declare(&#tree, #init, #otherwise)),
            }
        })
    }

    fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> (Vec<TokenStream>, Vec<TokenStream>) {
        Both::unzip(exprs.into_iter().map(|expr| self.expr(expr)).collect::<Vec<_>>())
    }
}

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    }
}

/// Why a device cannot hold the std type of this name.
fn unfit_type(name: &Ident) -> Option<String> {
    if names::is_among(name, "Vec Box String Rc Arc HashMap HashSet BTreeMap BTreeSet VecDeque") {
        return Some(format!(
            "a kernel has no heap, so it cannot hold a `{name}`; use an array or a slice, or keep \
             it inside `comptime!` and `#[comptime]` parameters"
        ));
    }
    let is_missing = names::is_among(name, "i128 u128 char");
    is_missing.then(|| format!("kernels have no `{name}`; use an integer of at most 64 bits"))
}

/// Reports the parts of a type that no device can hold.
pub fn check_type(ty: &Type, errors: &mut Errors) {
    struct Checker<'a>(&'a mut Errors);
    impl Visit<'_> for Checker<'_> {
        fn visit_type(&mut self, ty: &Type) {
            let message = match ty {
                Type::Path(path) => unfit_type(&names::last(&path.path)),
                Type::TraitObject(_) => Some("a kernel inlines every call, so it cannot use `dyn`; use a type parameter or an enum".into()),
                Type::FnPtr(_) => Some("a kernel inlines every call, so it cannot use function pointers; use `impl Fn`".into()),
                Type::Ptr(_) => Some("kernels have no raw pointers; use a reference or a slice".into()),
                _ => None,
            };
            match message {
                Some(message) => self.0.add(ty.span(), message),
                None => visit::visit_type(self, ty),
            }
        }
    }
    Checker(errors).visit_type(ty);
}

/// Reports the attributes in a body that the translation would drop.
pub fn check_attributes(body: &Block, errors: &mut Errors) {
    struct Checker<'a>(&'a mut Errors);
    impl Visit<'_> for Checker<'_> {
        fn visit_attribute(&mut self, attribute: &Attribute) {
            let message = match attribute.path().get_ident() {
                Some(name) if name == "cfg" => {
                    "`#[cfg]` cannot be used inside a `#[cube]` function; use `if cfg!(…)`, or put \
                     it on a whole function"
                }
                Some(name) if name == "unroll" => "`#[unroll]` goes on a `for` loop",
                _ => return,
            };
            self.0.add(attribute.span(), message);
        }

        fn visit_expr_for_loop(&mut self, looping: &syn::ExprForLoop) {
            let others =
                looping.attrs.iter().filter(|attribute| !attribute.path().is_ident("unroll"));
            others.for_each(|attribute| self.visit_attribute(attribute));
            self.visit_expr(&looping.expr);
            self.visit_block(&looping.body);
        }

        fn visit_item(&mut self, _: &syn::Item) {}
    }
    Checker(errors).visit_block(body);
}
