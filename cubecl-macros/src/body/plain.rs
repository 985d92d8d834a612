//! The plain copy: the user's own code, probed only where the dead copy could infer another type.
//! `cubecl_core::lower::probe::plain` explains why.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, Ident, Lit, Pat, Stmt};

use super::calling::Question;
use super::closure::without_probes;
use super::coerce::{holds_closure, may_be_coerced};
use super::statement::shown;
use super::variant::inspected;
use crate::macros::{Call, Message};
use crate::names::{self, Position, local, local_at, position, private};
use crate::validate::{is_open, open_literal_in};

/// The probes of the expressions whose types the two copies must agree on. Both copies find the same
/// ones at the same positions.
#[derive(Default)]
pub(super) struct Sources {
    /// The position of each, and an expression for it as a `Source`.
    all: Vec<(Position, TokenStream)>,
    /// The position of each call in order, with its question if it is a source. A macro repeats positions.
    calls: Vec<(Position, Option<Question>)>,
}

impl Sources {
    pub fn add(&mut self, span: Span, probe: &Ident) {
        let at @ (line, column) = position(span);
        self.all.push((at, quote!(#probe.source(#line, #column))));
    }

    /// Notes a call before anything in it is translated, and gives its number.
    pub fn begin_call(&mut self, call: &syn::ExprCall) -> usize {
        self.calls.push((position(call.paren_token.span.open()), None));
        self.calls.len() - 1
    }

    pub fn add_call(&mut self, number: usize, question: Question, probe: &Ident) {
        let (at @ (line, column), answer) = (question.position, question.answer(probe));
        self.all.push((at, quote!((#line, #column, #answer.name()))));
        self.calls[number].1 = Some(question);
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// A slice with the position and the type of each.
    pub fn types(mut self) -> TokenStream {
        self.all.sort_by_key(|&(position, _)| position);
        let types = self.all.iter().map(|(_, source)| source);
        quote!(&[#(#types),*])
    }
}

/// The span of the first pattern whose literals may decide the type of what it matches.
pub(super) fn open_pattern(patterns: &[&Pat]) -> Option<Span> {
    patterns.iter().find_map(|pattern| open_literal_in(pattern))
}

/// A value at the type that a `let` declares, if it declares one.
pub(super) fn as_declared(value: &impl ToTokens, pattern: &Pat) -> TokenStream {
    match pattern {
        Pat::Type(syn::PatType { ty, .. }) => quote!(::core::convert::identity::<#ty>(#value)),
        _ => value.to_token_stream(),
    }
}

/// A literal in a probe that hands it the type of a cast, as a call would not.
pub(super) fn transparently_probed(literal: &Lit, probe: &Ident) -> TokenStream {
    let label = syn::Lifetime::new("'literal", Span::mixed_site());
    quote_spanned!(literal.span()=> (#label: { break #label #probe.value(); #literal }))
}

/// The copy of a body, the statements that declare its probes, and its sources. `merging` has the
/// closures that rustc may turn into function pointers, and `dead` the other copy's sources.
pub(super) fn copy(
    body: &Block,
    merging: &[Position],
    dead: &Sources,
) -> (Block, TokenStream, Sources) {
    let (mut body, (probes, sources)) = (body.clone(), Default::default());
    let mut copier = Copier { probes, sources, merging, calls: &dead.calls, is_host_code: false };
    copier.visit_block_mut(&mut body);
    let (probes, private) = (copier.probes, private(Span::call_site()));
    (body, quote!(#(let #probes = #private::one();)*), copier.sources)
}

struct Copier<'a> {
    probes: Vec<Ident>,
    sources: Sources,
    merging: &'a [Position],
    calls: &'a [(Position, Option<Question>)],
    /// Inside `comptime!`, where only `self` changes. Its result is probed instead.
    is_host_code: bool,
}

impl Copier<'_> {
    fn declare(&mut self, span: Span) -> Ident {
        let probe = local_at(&format!("plain_{}", self.probes.len()), span);
        self.probes.push(probe.clone());
        probe
    }

    fn probe(&mut self, span: Span) -> Ident {
        let probe = self.declare(span);
        self.sources.add(span, &probe);
        probe
    }

    /// Asks how a call is made, if the dead copy does.
    fn callee(&mut self, call: &mut syn::ExprCall) {
        let (span, number) = (call.paren_token.span.open(), self.sources.begin_call(call));
        let is_here = |(at, _): &&(Position, _)| *at == position(span);
        let earlier = self.sources.calls[..number].iter().filter(is_here).count();
        self.visit_expr_mut(&mut call.func);
        if let Some((_, Some(question))) = self.calls.iter().filter(is_here).nth(earlier) {
            let probe = self.declare(span);
            self.sources.add_call(number, question.clone(), &probe);
            *call.func = Expr::Verbatim(Question::probed(&call.func, &probe));
        }
    }

    fn probed(&mut self, value: &impl ToTokens, span: Span) -> TokenStream {
        let probe = self.probe(span);
        quote_spanned!(span=> #probe.first(#value))
    }

    fn argument(&mut self, argument: &mut Expr) {
        let (span, is_source) = (argument.span(), may_be_coerced(argument));
        self.visit_expr_mut(argument);
        if is_source {
            *argument = Expr::Verbatim(self.probed(argument, span));
        }
    }

    fn scrutinee(&mut self, value: &mut Expr, patterns: &[&Pat]) {
        if let Some(span) = open_pattern(patterns) {
            let (probe, scrutinee) = (self.probe(span), local("scrutinee"));
            let check = quote!(#probe.first_ref(#scrutinee););
            *value = Expr::Verbatim(inspected(&value.to_token_stream(), &[check], patterns));
        }
    }

    fn message(&mut self, mut message: Message, end: &TokenStream) -> TokenStream {
        message.args.iter_mut().for_each(|arg| self.visit_expr_mut(arg));
        let shown = shown(&message.args, &message.bounds);
        quote!(({ #shown #end }))
    }

    fn macro_call(&mut self, call: &syn::Macro) -> TokenStream {
        let (span, private) = (names::last(&call.path).span(), private(Span::call_site()));
        match Call::parse(call) {
            Ok(Call::Comptime(stmts)) => {
                let mut block = Block { brace_token: syn::token::Brace(span), stmts };
                self.is_host_code = true;
                self.visit_block_mut(&mut block);
                self.is_host_code = false;
                self.probed(&block, span)
            }
            Ok(Call::Expr(mut expr)) => {
                self.visit_expr_mut(&mut expr);
                quote!((#expr))
            }
            Ok(Call::Panic(message)) => self.message(message, &quote!(#private::diverge())),
            Ok(Call::Print(message)) => self.message(message, &quote!()),
            Ok(Call::Constant | Call::Terminate) | Err(_) => call.to_token_stream(),
        }
    }

    /// Probes the sources in an expression of the kernel, and gives what replaces the whole.
    fn kernel_expr(&mut self, expr: &mut Expr) -> Option<TokenStream> {
        match expr {
            Expr::Lit(syn::ExprLit { lit, .. }) if is_open(lit) => {
                return Some(transparently_probed(lit, &self.probe(lit.span())));
            }
            Expr::Const(block) => return Some(self.probed(block, block.const_token.span)),
            Expr::Macro(call) => return Some(self.macro_call(&call.mac)),
            Expr::ForLoop(looping) => {
                let condition = crate::host::take_unroll(looping);
                self.visit_expr_for_loop_mut(looping);
                // The call is not the user's, so its arguments get no probes of their own.
                if let Some(mut condition) = condition {
                    self.visit_expr_mut(&mut condition);
                    crate::host::check_unroll_condition(looping, &condition);
                }
                return None;
            }
            Expr::Match(matching) => {
                matching.arms.iter_mut().for_each(|arm| arm.comma = Some(Default::default()));
            }
            Expr::Assign(assign) if let Some(block) = super::expr::destructuring(assign) => {
                *expr = block;
            }
            Expr::Assign(assign) if super::expr::is_borrow(&assign.right) => {
                self.argument(&mut assign.right);
                self.visit_expr_mut(&mut assign.left);
                return None;
            }
            Expr::Call(call) => {
                self.callee(call);
                call.args.iter_mut().for_each(|argument| self.argument(argument));
                return None;
            }
            Expr::MethodCall(call) => {
                self.visit_expr_mut(&mut call.receiver);
                call.args.iter_mut().for_each(|argument| self.argument(argument));
                return None;
            }
            Expr::Tuple(tuple) if tuple.elems.iter().any(holds_closure) => {
                tuple.elems.iter_mut().for_each(|field| self.argument(field));
                return None;
            }
            Expr::Struct(value) if value.fields.iter().any(|it| holds_closure(&it.expr)) => {
                for field in &mut value.fields {
                    field.colon_token.get_or_insert_default();
                    self.argument(&mut field.expr);
                }
                value.rest.iter_mut().for_each(|rest| self.visit_expr_mut(rest));
                return None;
            }
            _ => {}
        }
        self.children(expr);
        match expr {
            // Lints overlook an `unsafe` of the macro's own.
            Expr::Unsafe(syn::ExprUnsafe { block, .. }) => {
                return Some(quote!((unsafe { #block })));
            }
            Expr::Let(test) => self.scrutinee(&mut test.expr, &[&test.pat]),
            Expr::Match(matching) => {
                let patterns = Vec::from_iter(matching.arms.iter().map(|arm| &arm.pat));
                self.scrutinee(&mut matching.expr, &patterns);
            }
            Expr::Closure(closure) => {
                // A probed literal is no constant, so the borrow checker must not read it.
                let body = &closure.body;
                *closure.body = Expr::Verbatim(quote!({ loop {} (#body) }));
                if self.merging.contains(&position(closure.inputs_begin.span)) {
                    return Some(without_probes(closure, &closure.to_token_stream()));
                }
            }
            _ => {}
        }
        None
    }

    fn children(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            Expr::Const(_) => {}
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}

impl VisitMut for Copier<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let replacement = match expr {
            Expr::Path(path) if path.path.is_ident("self") => Some(local("self").to_token_stream()),
            Expr::Path(path) if names::is_position(&path.path) => Some(crate::host::position(path)),
            _ if !self.is_host_code => self.kernel_expr(expr),
            _ => return self.children(expr),
        };
        if let Some(replacement) = replacement {
            *expr = Expr::Verbatim(replacement);
        }
    }

    /// What replaces a statement that ends in a brace may need a `;`.
    fn visit_block_mut(&mut self, block: &mut Block) {
        visit_mut::visit_block_mut(self, block);
        for statement in block.stmts.iter_mut().rev().skip(1).filter(|_| !self.is_host_code) {
            if let Stmt::Expr(_, semicolon) = statement {
                semicolon.get_or_insert_default();
            }
        }
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        match statement {
            Stmt::Macro(call) if !self.is_host_code => {
                *statement =
                    Stmt::Expr(Expr::Verbatim(self.macro_call(&call.mac)), call.semi_token);
            }
            _ => visit_mut::visit_stmt_mut(self, statement),
        }
    }

    fn visit_local_mut(&mut self, declaration: &mut syn::Local) {
        visit_mut::visit_local_mut(self, declaration);
        if let (Some(init), false) = (&mut declaration.init, self.is_host_code)
            && init.diverge.is_some()
        {
            *init.expr = Expr::Verbatim(as_declared(&init.expr, &declaration.pat));
            self.scrutinee(&mut init.expr, &[&declaration.pat]);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let changes = |name: &Ident| name == "self" || names::is_position(&name.clone().into());
        if names::mentions(call.tokens.clone(), &changes) {
            crate::host::visit_arguments(self, call);
        }
    }

    /// Lints are for the host's copy to raise.
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| self.is_host_code && !attribute.path().is_ident("expect"));
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        if let Pat::Guard(guarded) = pattern {
            self.visit_expr_mut(&mut guarded.guard);
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
}
