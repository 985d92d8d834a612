//! Expressions other than control flow, paths and macros.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Lit, UnOp, parse_quote};

use super::{Both, Stage, Translator, check_type, member_name};
use crate::names::{self, local};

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

/// The expression inside any parentheses and invisible groups.
pub fn ungrouped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => ungrouped(&inner.expr),
        Expr::Group(inner) => ungrouped(&inner.expr),
        _ => expr,
    }
}

impl Translator<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Both {
        match expr {
            Expr::Paren(_) | Expr::Group(_) => {
                let Both { dead, tree } = self.expr(ungrouped(expr));
                Both { dead: quote!((#dead)), tree }
            }
            Expr::Lit(literal) => self.literal(&literal.lit),
            Expr::Path(path) => self.path(path),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => {
                self.on_line(call.method.span(), |this| this.method_call(call))
            }
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Const(block) => self.constant(&quote!(#block), block.const_token.span),
            Expr::Unary(unary) => self.unary(unary),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assign) => self.on_line(assign.eq_token.span, |this| this.assign(assign)),
            Expr::Cast(cast) => self.on_line(cast.as_token.span, |this| this.cast(cast)),
            Expr::Struct(literal) => self.struct_literal(literal),
            Expr::Closure(closure) => self.closure(closure),
            Expr::Tuple(tuple) => {
                let (dead, tree) = self.exprs(&tuple.elems);
                Both {
                    dead: quote_spanned!(tuple.paren_token.span=> (#(#dead,)*)),
                    tree: quote!(Expr::Tuple(&[#(#tree),*])),
                }
            }
            Expr::Array(array) => {
                let (dead, tree) = self.exprs(&array.elems);
                Both {
                    dead: quote_spanned!(array.bracket_token.span=> [#(#dead),*]),
                    tree: quote!(Expr::Array(&[#(#tree),*])),
                }
            }
            Expr::Repeat(repeat) => {
                let (Both { dead, tree }, len) = (self.expr(&repeat.expr), &repeat.len);
                let span = repeat.bracket_token.span.join();
                let (dead, site) = self.ask(&quote_spanned!(span=> [#dead; #len]), "length", span);
                Both { dead, tree: quote!(Expr::Repeat(&#tree, #site)) }
            }
            Expr::Range(range) => {
                let [start, end] = [&range.start, &range.end]
                    .map(|bound| bound.as_ref().map(|bound| self.expr(bound)));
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
                let (Both { dead, tree }, member) = (this.expr(&field.base), &field.member);
                let name = member_name(member);
                Both { dead: quote!((#dead).#member), tree: quote!(Expr::Field(&#tree, #name)) }
            }),
            Expr::Index(indexing) => self.on_line(indexing.bracket_token.span.open(), |this| {
                let (dead, tree) = this.exprs([&*indexing.expr, &*indexing.index]);
                let ([base, index], [base_tree, index_tree]) =
                    ([&dead[0], &dead[1]], [&tree[0], &tree[1]]);
                Both {
                    dead: quote_spanned!(indexing.bracket_token.span=> (#base)[#index]),
                    tree: quote!(Expr::Index(&#base_tree, &#index_tree)),
                }
            }),
            Expr::Reference(reference) => self.reference(reference),
            Expr::Async(_) | Expr::Await(_) => {
                self.refuse(expr.span(), "kernels cannot use `async`; units wait with `sync_cube`")
            }
            Expr::RawAddr(_) => {
                self.refuse(expr.span(), "kernels have no raw pointers; use a reference")
            }
            _ => self.control(expr),
        }
    }

    /// The tree of a number, with the `LiteralType` that it gets.
    pub(super) fn number(&mut self, literal: &Lit, ty: &TokenStream) -> Option<TokenStream> {
        let digits = match literal {
            Lit::Byte(byte) => byte.value().to_string(),
            Lit::Int(int) => int.base10_digits().into(),
            Lit::Float(float) => float.base10_digits().into(),
            _ => return None,
        };
        if matches!(literal, Lit::Float(_)) || literal.suffix().starts_with('f') {
            let (double, single) =
                (digits.parse::<f64>().ok()?.to_bits(), digits.parse::<f32>().ok()?.to_bits());
            return Some(
                quote!(Expr::Float(f64::from_bits(#double), f32::from_bits(#single), #ty)),
            );
        }
        let value: i128 = digits.parse().ok()?;
        Some(quote!(Expr::Int(#value, #ty)))
    }

    fn literal(&mut self, literal: &Lit) -> Both {
        let tree = match literal {
            Lit::Bool(value) => quote!(Expr::Bool(#value)),
            Lit::Str(text) => quote!(Expr::Text(#text)),
            _ => {
                let (dead, site) = self.ask(literal, "scalar", literal.span());
                return match self.number(literal, &quote!(LiteralType::Inferred(#site))) {
                    Some(tree) => Both { dead, tree },
                    None => self.refuse(literal.span(), "a kernel has only numbers, `bool` and the text of messages; use an integer"),
                };
            }
        };
        Both { dead: quote!(#literal), tree }
    }

    fn reference(&mut self, reference: &syn::ExprReference) -> Both {
        let (Both { dead, tree }, and) = (self.expr(&reference.expr), reference.and_token);
        let (mutability, tree) = (reference.mutability, quote!(Expr::Borrow(&#tree)));
        let dead = quote!(#and #mutability #dead);
        if !matches!(ungrouped(&reference.expr), Expr::Path(_) | Expr::Field(_)) {
            return Both { dead, tree };
        }
        // The place may hold a reference, which deref coercion follows there and then.
        let (dead, site) = self.ask(&dead, "depth", and.span);
        Both { dead, tree: quote!(Expr::Coerce(&#tree, #site)) }
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Both {
        let (op, span) = (&unary.op, unary.op.span());
        self.on_line(span, |this| {
            let Both { dead, tree } = this.expr(&unary.expr);
            let (name, question) = match op {
                UnOp::Neg(_) => (quote!(Neg), "neg"),
                UnOp::Not(_) => (quote!(Not), "not"),
                _ => {
                    // Passing the reference itself would move it, and change what closures capture.
                    let probe = this.probe(span, "one");
                    let site = this.site(&probe, "depth", span);
                    let dead = quote_spanned!(span=> (**#probe.first_ref(&#dead)));
                    return Both { dead, tree: quote!(Expr::Deref(&Expr::Coerce(&#tree, #site))) };
                }
            };
            let (dead, site) = this.ask(&dead, question, span);
            Both {
                // The tuple keeps the type expected of the result from reaching the operand.
                dead: quote!((#op (#dead,).0)),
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
        let mut places = Vec::new();
        let pattern = assignee(&assign.left, &mut places);
        if !matches!(&places[..], [(_, place)] if std::ptr::eq(*place, ungrouped(&assign.left))) {
            let (names, places): (Vec<_>, Vec<_>) = places.into_iter().unzip();
            let value = &assign.right;
            return self.expr(&parse_quote!({ let #pattern = #value; #(#places = #names;)* }));
        }
        let (Both { dead: value, tree: value_tree }, Both { dead: place, tree }) =
            (self.expr(&assign.right), self.expr(&assign.left));
        let equals = assign.eq_token;
        Both {
            dead: quote!((#place #equals #value)),
            tree: quote!(Expr::Assign(&#tree, &#value_tree)),
        }
    }

    fn cast(&mut self, cast: &syn::ExprCast) -> Both {
        check_type(&cast.ty, self.errors);
        let (ty, keyword) = (&cast.ty, cast.as_token);
        let probe = self.probe(keyword.span, "one");
        let site = self.site(&probe, "scalar", ty.span());
        let Both { dead, tree } = self.cast_operand(&cast.expr, site);
        Both {
            dead: quote_spanned!(keyword.span=> #probe.first((#dead) #keyword #ty)),
            tree: quote!(Expr::Cast(&#tree, #site)),
        }
    }

    /// rustc gives a literal the type that it is cast to, through `-`, `!` and blocks. A probe
    /// around the literal would hide that, so the cast's own site stands in.
    fn cast_operand(&mut self, expr: &Expr, site: u32) -> Both {
        fn is_literal(expr: &Expr) -> bool {
            match ungrouped(expr) {
                Expr::Lit(literal) => {
                    matches!(literal.lit, Lit::Int(_) | Lit::Float(_))
                        && literal.lit.suffix().is_empty()
                }
                Expr::Unary(unary) => {
                    !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr)
                }
                Expr::Block(block) => {
                    matches!(&block.block.stmts[..], [syn::Stmt::Expr(tail, None)] if is_literal(tail))
                }
                _ => false,
            }
        }
        let tree = match ungrouped(expr) {
            _ if !is_literal(expr) => return self.expr(expr),
            Expr::Lit(literal) => {
                self.number(&literal.lit, &quote!(LiteralType::CastTo(#site))).unwrap_or_default()
            }
            Expr::Unary(unary) => {
                let (inner, private) =
                    (self.cast_operand(&unary.expr, site).tree, names::private(Span::call_site()));
                let name = if matches!(unary.op, UnOp::Neg(_)) { quote!(Neg) } else { quote!(Not) };
                let builtin = self.add_site(quote!(#private::Site::Builtin(false)));
                quote!(Expr::Unary(Operator::#name, #builtin, &#inner))
            }
            Expr::Block(block) if let [syn::Stmt::Expr(tail, None)] = &block.block.stmts[..] => {
                self.cast_operand(tail, site).tree
            }
            _ => TokenStream::new(),
        };
        Both { dead: quote!(#expr), tree }
    }

    fn method_call(&mut self, call: &syn::ExprMethodCall) -> Both {
        let (Both { dead: receiver, tree: first }, (args, trees)) =
            (self.expr(&call.receiver), self.exprs(&call.args));
        let (companion, turbofish, span) =
            (names::companion(&call.method), &call.turbofish, call.method.span());
        let probe = self.probe(span, "one");
        let site = self.site(&probe, "callee", span);
        Both {
            dead: quote_spanned!(span=> #probe.call((#receiver).#companion #turbofish(#(#args),*)).0),
            tree: quote!(Expr::MethodCall(#site, &[#first, #(#trees),*])),
        }
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Both {
        let (values, trees) = self.exprs(literal.fields.iter().map(|field| &field.expr));
        let members = literal.fields.iter().map(|field| &field.member);
        let names = members.clone().map(member_name);
        let base = literal.rest.as_ref().map(|base| self.expr(base));
        let dead_base = base.as_ref().map(|Both { dead, .. }| quote!(..#dead));
        let (path, name) = (&literal.path, names::last(&literal.path));
        let (dead, site) =
            self.ask(&quote!(#path { #(#members: #values,)* #dead_base }), "shape", name.span());
        let (variant, base) = (member_name(&name.into()), Both::optional(base.as_ref()));
        Both {
            dead,
            tree: quote!(Expr::Construct(#site, #variant, &[#((#names, #trees)),*], #base)),
        }
    }

    fn closure(&mut self, closure: &syn::ExprClosure) -> Both {
        self.scopes.enter_closure();
        let ((params, param_trees), Both { dead, tree }) = self.scoped(|this| {
            let params = closure.inputs.iter().map(|param| this.irrefutable(param, Stage::Unknown));
            // A closure is inlined elsewhere, so its tree must say which line it is on.
            let (params, line) = (Both::unzip(params.collect::<Vec<_>>()), this.line);
            let Both { dead, tree } = this.expr(&closure.body);
            (params, Both { dead, tree: quote!(Expr::At(#line, &#tree)) })
        });
        let captures = self.scopes.leave_closure().into_iter().map(|(slot, is_mutable)| {
            let capture = match (closure.capture.is_some(), is_mutable) {
                (true, _) => quote!(Move),
                (_, true) => quote!(Borrow),
                _ => quote!(Either),
            };
            quote!((#slot, Capture::#capture))
        });
        let (capture, output) = (&closure.capture, &closure.output);
        Both {
            // The `loop` keeps the borrow checker out of this body too.
            dead: quote_spanned!(closure.inputs_begin.span=> #capture |#(#params),*| #output { loop {} #dead }),
            tree: quote!(Expr::Closure(&Closure { params: &[#(#param_trees),*], body: #tree, captures: &[#(#captures),*] })),
        }
    }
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
