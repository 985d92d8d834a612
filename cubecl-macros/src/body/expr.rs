//! Literals, operators and aggregates.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Lit, UnOp, parse_quote};

use super::coerce::{Merge, is_never_reference};
use super::{Both, Translator, member_name, plain, without_expectation};
use crate::names::{self, local, ungrouped};

/// How an operator passes its operands.
#[derive(PartialEq)]
enum Passing {
    Values,
    References,
    Assignment,
}

/// An operator's name in the tree, the question for its probe, and how it takes its operands.
fn operator(op: &BinOp) -> Option<(&'static str, &'static str, Passing)> {
    use Passing::{Assignment, References, Values};
    Some(match op {
        BinOp::Add(_) => ("Add", "add", Values),
        BinOp::Sub(_) => ("Sub", "sub", Values),
        BinOp::Mul(_) => ("Mul", "mul", Values),
        BinOp::Div(_) => ("Div", "div", Values),
        BinOp::Rem(_) => ("Rem", "rem", Values),
        BinOp::BitAnd(_) => ("BitAnd", "bitand", Values),
        BinOp::BitOr(_) => ("BitOr", "bitor", Values),
        BinOp::BitXor(_) => ("BitXor", "bitxor", Values),
        BinOp::Shl(_) => ("Shl", "shl", Values),
        BinOp::Shr(_) => ("Shr", "shr", Values),
        BinOp::Eq(_) => ("Eq", "equal", References),
        BinOp::Ne(_) => ("Ne", "not_equal", References),
        BinOp::Lt(_) => ("Lt", "less", References),
        BinOp::Le(_) => ("Le", "less_equal", References),
        BinOp::Gt(_) => ("Gt", "greater", References),
        BinOp::Ge(_) => ("Ge", "greater_equal", References),
        BinOp::AddAssign(_) => ("Add", "add_assign", Assignment),
        BinOp::SubAssign(_) => ("Sub", "sub_assign", Assignment),
        BinOp::MulAssign(_) => ("Mul", "mul_assign", Assignment),
        BinOp::DivAssign(_) => ("Div", "div_assign", Assignment),
        BinOp::RemAssign(_) => ("Rem", "rem_assign", Assignment),
        BinOp::BitAndAssign(_) => ("BitAnd", "bitand_assign", Assignment),
        BinOp::BitOrAssign(_) => ("BitOr", "bitor_assign", Assignment),
        BinOp::BitXorAssign(_) => ("BitXor", "bitxor_assign", Assignment),
        BinOp::ShlAssign(_) => ("Shl", "shl_assign", Assignment),
        BinOp::ShrAssign(_) => ("Shr", "shr_assign", Assignment),
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Both {
        match expr {
            Expr::Paren(_) | Expr::Group(_) => {
                let Both { dead, tree } = self.expr(ungrouped(expr));
                Both { dead: quote!((#dead)), tree }
            }
            Expr::Lit(literal) => self.literal(&literal.lit, self.is_cast_down(expr)),
            Expr::Path(path) => self.path(path),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => {
                self.on_line(call.method.span(), |this| this.method_call(call))
            }
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Const(block) => self.constant(expr, block.const_token.span),
            Expr::Unary(unary) => self.unary(unary, self.is_cast_down(expr)),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assign) => self.on_line(assign.eq_token.span, |this| this.assign(assign)),
            Expr::Cast(cast) => self.on_line(cast.as_token.span, |this| this.cast(cast)),
            Expr::Struct(literal) => {
                self.on_line(literal.brace_token.span.open(), |this| this.struct_literal(literal))
            }
            Expr::Closure(closure) => {
                let may_merge = self.may_merge(expr);
                self.closure(closure, may_merge)
            }
            Expr::Tuple(tuple) => self.tuple(tuple, Self::coerced),
            Expr::Array(array) => self.array(array, &quote!()),
            Expr::Repeat(repeat) => {
                let (Both { dead, tree }, len) = (self.coerced(&repeat.expr), &repeat.len);
                let span = repeat.bracket_token.span.join();
                let (dead, site) = self.ask(&quote_spanned!(span=> [#dead; #len]), "length", span);
                Both { dead, tree: quote!(Expr::Repeat(&#tree, #site)) }
            }
            Expr::Range(range) => {
                let bounds = [range.start.as_deref(), range.end.as_deref()];
                let is_plain = bounds.into_iter().flatten().any(is_never_reference);
                let [start, end] = bounds.map(|bound| {
                    bound.map(|bound| if is_plain { self.expr(bound) } else { self.coerced(bound) })
                });
                let [first, last] =
                    [&start, &end].map(|bound| bound.as_ref().map(|bound| &bound.dead));
                let (limits, inclusive) =
                    (&range.limits, matches!(range.limits, syn::RangeLimits::Closed(_)));
                let [start_tree, end_tree] = [start.as_ref(), end.as_ref()].map(Both::optional);
                Both {
                    dead: quote!((#first #limits #last)),
                    tree: quote!(Expr::Range(#start_tree, #end_tree, #inclusive)),
                }
            }
            Expr::Field(field) => self.on_line(field.dot_token.span, |this| {
                let (Both { dead, tree }, member) = (this.place(&field.base), &field.member);
                let name = member_name(member);
                Both { dead: quote!((#dead).#member), tree: quote!(Expr::Field(&#tree, #name)) }
            }),
            Expr::Index(indexing) => {
                self.on_line(indexing.bracket_token.span.open(), |this| this.index(indexing))
            }
            Expr::Reference(reference) => self.reference(reference),
            _ => self.control(expr),
        }
    }

    fn index(&mut self, indexing: &syn::ExprIndex) -> Both {
        let (Both { dead: mut base, tree: base_tree }, Both { dead: mut index, tree }) =
            (self.place(&indexing.expr), self.expr(&indexing.index));
        let (brackets, mut site) = (indexing.bracket_token.span, quote!(None));
        // The language's own code indexes only what the lowering knows.
        if self.is_confirmed {
            let (span, probe) = (brackets.open(), self.probe(brackets.open(), "two"));
            let id = self.add_site(quote_spanned!(span=> #probe.indexed().cube_indexing()));
            base = quote_spanned!(span=> *#probe.first_ref(&(#base)));
            (index, site) = (quote_spanned!(span=> #probe.index(#index)), quote!(Some(#id)));
        }
        Both {
            dead: quote_spanned!(brackets=> (#base)[#index]),
            tree: quote!(Expr::Index(#site, &#base_tree, &#tree)),
        }
    }

    /// The tree of a number, with the `LiteralType` that it gets.
    pub(super) fn number(&mut self, literal: &Lit, ty: &TokenStream) -> TokenStream {
        let digits = match literal {
            Lit::Byte(byte) => byte.value().to_string(),
            Lit::Int(int) => int.base10_digits().into(),
            Lit::Float(float) => float.base10_digits().into(),
            _ => String::new(),
        };
        let is_float = matches!(literal, Lit::Float(_)) || literal.suffix().starts_with('f');
        // The greater half of `u128` is kept as its bits.
        let integer = digits.parse::<i128>().or(digits.parse().map(u128::cast_signed));
        match (integer, digits.parse::<f64>(), digits.parse::<f32>()) {
            (Ok(value), ..) if !is_float => quote!(Expr::Int(#value, #ty)),
            (_, Ok(double), Ok(single)) if is_float => {
                let (double, single, types) =
                    (double.to_bits(), single.to_bits(), quote!(::core::primitive));
                quote!(Expr::Float(#types::f64::from_bits(#double), #types::f32::from_bits(#single), #ty))
            }
            _ => self.misplaced(literal.span()).tree,
        }
    }

    fn literal(&mut self, literal: &Lit, is_cast_down: bool) -> Both {
        let tree = match literal {
            Lit::Bool(value) => quote!(Expr::Bool(#value)),
            Lit::Str(text) => quote!(Expr::Text(#text)),
            Lit::Char(character) => quote!(Expr::Char(#character)),
            Lit::ByteStr(bytes) => return self.constant(&parse_quote!(#bytes), bytes.span()),
            _ => {
                let span = literal.span();
                let probe = self.probe(span, "one");
                if crate::validate::is_open(literal) {
                    self.source(span, &probe);
                }
                let site = self.site(&probe, "scalar", span);
                let dead = match is_cast_down {
                    true => plain::transparently_probed(literal, &probe),
                    false => quote_spanned!(span=> #probe.first(#literal)),
                };
                return Both {
                    dead,
                    tree: self.number(literal, &quote!(LiteralType::Inferred(#site))),
                };
            }
        };
        Both { dead: quote!(#literal), tree }
    }

    pub(super) fn tuple(
        &mut self,
        tuple: &syn::ExprTuple,
        translate: fn(&mut Self, &Expr) -> Both,
    ) -> Both {
        let (dead, trees) = self.fields(&Vec::from_iter(&tuple.elems), translate);
        Both {
            dead: quote_spanned!(tuple.paren_token.span=> (#(#dead,)*)),
            tree: quote!(Expr::Tuple(&[#(#trees),*])),
        }
    }

    /// An array, after the `&` or `&mut` that borrows it, if any. A probe between the two would
    /// keep the type of an expected slice from the elements.
    fn array(&mut self, array: &syn::ExprArray, borrow: &TokenStream) -> Both {
        let is_needless = array.elems.is_empty() || array.elems.iter().any(is_never_reference);
        let merge = self.merge(is_needless, "element_type", array.bracket_token.span.join());
        array.elems.iter().for_each(|element| self.mark_merging(element));
        let (dead, trees) = self.exprs(&array.elems);
        let trees = trees.into_iter().map(|tree| Merge::branch(merge.as_ref(), tree));
        Both {
            dead: Merge::whole(
                merge.as_ref(),
                quote_spanned!(array.bracket_token.span=> #borrow [#(#dead),*]),
            ),
            tree: quote!(Expr::Array(&[#(#trees),*])),
        }
    }

    fn reference(&mut self, reference: &syn::ExprReference) -> Both {
        let syn::ExprReference { and_token, mutability, expr, .. } = reference;
        let (borrow, is_mutable) = (quote!(#and_token #mutability), mutability.is_some());
        let Both { dead, tree } = match ungrouped(expr) {
            Expr::Array(array) => self.array(array, &borrow),
            inner => {
                // The expected type reaches through the borrow, and a block coerces its value to it.
                let is_block = matches!(
                    inner,
                    Expr::Block(syn::ExprBlock { label: None, .. }) | Expr::Unsafe(_)
                );
                let Both { dead, tree } =
                    if is_block { self.coerced(expr) } else { self.place(expr) };
                Both { dead: quote!(#borrow #dead), tree }
            }
        };
        Both { dead, tree: quote!(Expr::Borrow(&#tree, #is_mutable)) }
    }

    fn unary(&mut self, unary: &syn::ExprUnary, is_cast_down: bool) -> Both {
        let (op, span) = (&unary.op, unary.op.span());
        self.on_line(span, |this| {
            let Both { dead, tree } = this.expr(&unary.expr);
            let (name, question) = match op {
                UnOp::Neg(_) => (quote!(Neg), "neg"),
                UnOp::Not(_) => (quote!(Not), "not"),
                _ => {
                    return Both { dead: quote!((#op (#dead))), tree: quote!(Expr::Deref(&#tree)) };
                }
            };
            let (dead, site) = if is_cast_down {
                let private = names::private(span);
                (dead, this.add_site(quote!(#private::Site::Builtin(false))))
            } else {
                let (dead, site) = this.ask(&dead, question, span);
                (without_expectation(&dead), site)
            };
            Both {
                dead: quote!((#op #dead)),
                tree: quote!(Expr::Unary(Operator::#name, #site, &#tree)),
            }
        })
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Both {
        let (op, span) = (&binary.op, binary.op.span());
        let Some((name, question, passing)) = operator(op) else {
            let (Both { dead: left, tree: first }, Both { dead: right, tree: second }) =
                (self.expr(&binary.left), self.expr(&binary.right));
            let node = if matches!(op, BinOp::And(_)) { quote!(And) } else { quote!(Or) };
            return Both {
                dead: quote!(#left #op #right),
                tree: quote!(Expr::#node(&#first, &#second)),
            };
        };
        self.on_line(span, |this| {
            let (Both { dead: left, tree: first }, Both { dead: right, tree: second }) = (this.expr(&binary.left), this.expr(&binary.right));
            let (probe, name) = (this.probe(span, "two"), format_ident!("{name}"));
            let site = this.site(&probe, question, span);
            let dead = match passing {
                Passing::Values => quote_spanned!(span=> (#probe.first(#left) #op #probe.second(#right))),
                Passing::References => quote_spanned!(span=> (*#probe.first_ref(&(#left)) #op *#probe.second_ref(&(#right)))),
                Passing::Assignment => quote_spanned!(span=> (*#probe.first_mut(&mut (#left)) #op #probe.second(#right))),
            };
            let tree = if passing == Passing::Assignment {
                let order = this.add_site(quote_spanned!(span=> (&#probe).evaluation_order()));
                quote!(Expr::CompoundAssign(Operator::#name, #site, #order, &#first, &#second))
            } else {
                quote!(Expr::Binary(Operator::#name, #site, &#first, &#second))
            };
            Both { dead, tree }
        })
    }

    fn assign(&mut self, assign: &syn::ExprAssign) -> Both {
        if let Some(block) = destructuring(assign) {
            return self.expr(&block);
        }
        let value = self.coerced(&assign.right);
        let Both { dead: value, tree: value_tree } =
            if is_borrow(&assign.right) { self.confirmed(&assign.right, value) } else { value };
        let Both { dead: place, tree } = self.expr(&assign.left);
        let equals = assign.eq_token;
        Both {
            dead: quote!((#place #equals #value)),
            tree: quote!(Expr::Assign(&#tree, &#value_tree)),
        }
    }
}

pub(super) fn is_borrow(expr: &Expr) -> bool {
    matches!(ungrouped(expr), Expr::Reference(_))
}

/// What an assignment to several places stands for.
pub(super) fn destructuring(assign: &syn::ExprAssign) -> Option<Expr> {
    let mut places = Vec::new();
    let pattern = assignee(&assign.left, &mut places);
    if matches!(&places[..], [(_, place)] if std::ptr::eq(*place, ungrouped(&assign.left))) {
        return None;
    }
    let ((names, places), value): ((Vec<_>, Vec<_>), _) =
        (places.into_iter().unzip(), &assign.right);
    Some(parse_quote!(({ let #pattern = #value; #(#places = #names;)* })))
}

/// The pattern that the left of an assignment stands for, with a new name for each place in it.
fn assignee<'e>(expr: &'e Expr, places: &mut Vec<(syn::Ident, &'e Expr)>) -> TokenStream {
    let mut all = |exprs: &mut dyn Iterator<Item = &'e Expr>| {
        exprs.map(|expr| assignee(expr, places)).collect::<Vec<_>>()
    };
    match ungrouped(expr) {
        Expr::Infer(_) => quote!(_),
        Expr::Range(range) if range.start.is_none() && range.end.is_none() => quote!(..),
        Expr::Tuple(tuple) => {
            let parts = all(&mut tuple.elems.iter());
            quote!((#(#parts,)*))
        }
        Expr::Array(array) => {
            let parts = all(&mut array.elems.iter());
            quote!([#(#parts),*])
        }
        Expr::Call(call) => {
            let (path, parts) = (&call.func, all(&mut call.args.iter()));
            quote!(#path(#(#parts),*))
        }
        Expr::Struct(literal) => {
            let (path, rest) = (&literal.path, &literal.dot2_token);
            let members = literal.fields.iter().map(|field| &field.member);
            let parts = all(&mut literal.fields.iter().map(|field| &field.expr));
            quote!(#path { #(#members: #parts,)* #rest })
        }
        place => {
            let name = local(&format!("part_{}", places.len()));
            places.push((name.clone(), place));
            quote!(#name)
        }
    }
}
