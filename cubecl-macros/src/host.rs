//! The few changes that make the user's own function compile on the host.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, FnArg, Signature, Token, parse_quote};

use crate::function::Intrinsic;
use crate::names::{self, MirrorBounds, take_attribute};
use crate::options::Options;

/// Strips the attributes that only `#[cube]` knows, and reads positions through a call.
pub fn prepare(
    attributes: &mut Vec<Attribute>,
    signature: &mut Signature,
    body: Option<&mut Block>,
    options: &Options,
) {
    for input in &mut signature.inputs {
        if let FnArg::Typed(param) = input {
            take_attribute(&mut param.attrs, "comptime");
            if take_attribute(&mut param.attrs, "define").is_some() {
                param.attrs.push(parse_quote!(#[allow(unused_variables)]));
            }
        }
    }
    // Kernels hold this function's own opaque type, which must carry the mirrors.
    if !options.role.is_builtin() && crate::opaque::is_opaque(&signature.output) {
        MirrorBounds.visit_signature_mut(signature);
    }
    let Some(body) = body else { return };
    if let Some(intrinsic) = Intrinsic::of(body, options) {
        let message = format!("`{}` only runs in a kernel", signature.ident);
        let host = intrinsic.host.unwrap_or_else(|| parse_quote!(panic!(#message)));
        attributes.push(parse_quote!(#[allow(unused_variables, unused_braces)]));
        attributes.push(parse_quote!(#[track_caller]));
        *body = parse_quote!({ #host });
        return;
    }
    // std has an unstable `erf`, and the methods of `#[cube]` traits are marked as deprecated.
    attributes.push(parse_quote!(#[allow(unstable_name_collisions, deprecated_in_future)]));
    HostBody.visit_block_mut(body);
}

/// The value of a position constant.
pub fn position(path: &syn::ExprPath) -> TokenStream {
    let span = names::last(&path.path).span();
    let private = names::private(span.resolved_at(proc_macro2::Span::call_site()));
    quote_spanned!(span=> #private::position(#path))
}

/// Takes `#[unroll]` off a loop, and gives its condition.
pub fn take_unroll(looping: &mut syn::ExprForLoop) -> Option<Expr> {
    let unroll = take_attribute(&mut looping.attrs, "unroll")?;
    // Indexing by the counter is the point of unrolling.
    looping.attrs.push(parse_quote!(#[allow(clippy::needless_range_loop)]));
    unroll.parse_args().ok()
}

/// Keeps that condition type-checked.
pub fn check_unroll_condition(looping: &mut syn::ExprForLoop, condition: &Expr) {
    let (iterator, private) = (&looping.expr, names::private(proc_macro2::Span::call_site()));
    *looping.expr = parse_quote!(#private::unroll_if(#condition, #iterator));
}

struct HostBody;

impl VisitMut for HostBody {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Path(path) if names::is_position(&path.path) => {
                *expr = Expr::Verbatim(position(path));
            }
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            Expr::Const(_) => {}
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_expr_for_loop_mut(&mut self, looping: &mut syn::ExprForLoop) {
        if let Some(condition) = take_unroll(looping) {
            check_unroll_condition(looping, &condition);
        }
        visit_mut::visit_expr_for_loop_mut(self, looping);
    }

    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        // A misplaced one has been reported.
        take_attribute(attributes, "unroll");
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        if !names::mentions(call.tokens.clone(), &|name| names::is_position(&name.clone().into())) {
            return;
        }
        visit_arguments(self, call);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_pat_mut(&mut self, pattern: &mut syn::Pat) {
        if let syn::Pat::Guard(guarded) = pattern {
            self.visit_expr_mut(&mut guarded.guard);
        }
    }

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_generic_argument_mut(&mut self, _: &mut syn::GenericArgument) {}
}

/// Visits the expressions among a macro's arguments, if they parse as std's macros' do.
pub fn visit_arguments(visitor: &mut impl VisitMut, call: &mut syn::Macro) {
    let is_matches = names::last(&call.path) == "matches";
    let rewritten = call.parse_body_with(|input: syn::parse::ParseStream| {
        if is_matches {
            let (mut scrutinee, comma) = (input.parse()?, input.parse::<Token![,]>()?);
            let mut pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
            visitor.visit_pat_mut(&mut pattern);
            let keyword = input.parse::<Option<Token![if]>>()?;
            let mut guard = keyword.map(|_| input.parse::<Expr>()).transpose()?;
            input.parse::<Option<Token![,]>>()?;
            guard.iter_mut().chain([&mut scrutinee]).for_each(|expr| visitor.visit_expr_mut(expr));
            return Ok(quote!(#scrutinee #comma #pattern #keyword #guard));
        }
        let mut args = Punctuated::<Expr, Token![,]>::parse_terminated(input)?;
        args.iter_mut().for_each(|arg| visitor.visit_expr_mut(arg));
        Ok(args.into_token_stream())
    });
    call.tokens = rewritten.unwrap_or(call.tokens.clone());
}

/// `macro_rules` keeps an `$expr` together with invisible delimiters, which rustc ignores once they
/// have been through a procedural macro. Real parentheses take their place, except among the arguments
/// of the macros that `is_spared`.
pub fn parenthesise_groups(item: &mut syn::Item, is_spared: fn(&syn::Macro) -> bool) {
    struct Groups(fn(&syn::Macro) -> bool);
    impl VisitMut for Groups {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            visit_mut::visit_expr_mut(self, expr);
            if let Expr::Group(group) = expr
                && needs_parentheses(&group.expr)
            {
                let inner = &group.expr;
                *expr = parse_quote!((#inner));
            }
        }

        fn visit_meta_list_mut(&mut self, list: &mut syn::MetaList) {
            if list.path.is_ident("unroll") {
                list.tokens = parenthesise_tokens(list.tokens.clone());
            }
        }

        fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
            // Tokens that are printed again lose their spacing, which `assert!` shows.
            if has_invisible_group(call.tokens.clone())
                && names::last(&call.path) != "stringify"
                && !self.0(call)
            {
                visit_arguments(self, call);
                if crate::macros::arguments(call).is_err() && names::last(&call.path) != "matches" {
                    call.tokens = parenthesise_tokens(call.tokens.clone());
                }
            }
        }
    }
    Groups(is_spared).visit_item_mut(item);
}

fn needs_parentheses(expr: &Expr) -> bool {
    use Expr::{
        Assign, Binary, Break, Cast, Closure, Field, Range, Reference, Return, Struct, Unary,
    };
    let is_negative = matches!(expr, Expr::Lit(literal) if literal.to_token_stream().to_string().starts_with('-'));
    is_negative
        || matches!(expr, Expr::Group(group) if needs_parentheses(&group.expr))
        || matches!(
            expr,
            Assign(_)
                | Binary(_)
                | Break(_)
                | Cast(_)
                | Closure(_)
                | Field(_)
                | Range(_)
                | Reference(_)
                | Return(_)
                | Struct(_)
                | Unary(_)
        )
}

/// The same, in the arguments of a macro whose syntax is not known.
pub fn parenthesise_tokens(tokens: TokenStream) -> TokenStream {
    let each = tokens.into_iter().map(|token| {
        let TokenTree::Group(group) = token else { return token };
        let is_compound = || syn::parse2(group.stream()).is_ok_and(|expr| needs_parentheses(&expr));
        let delimiter = match group.delimiter() {
            Delimiter::None if is_compound() => Delimiter::Parenthesis,
            delimiter => delimiter,
        };
        let mut rewritten = proc_macro2::Group::new(delimiter, parenthesise_tokens(group.stream()));
        rewritten.set_span(group.span());
        rewritten.into()
    });
    each.collect()
}

pub fn has_invisible_group(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| {
        matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::None || has_invisible_group(group.stream()))
    })
}
