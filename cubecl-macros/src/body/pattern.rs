//! Patterns.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, Lit, Pat};

use super::variant::{is_rest, path_of};
use super::{Both, Stage, Translator, member_name};
use crate::names::{self, Case, ungrouped};

/// Where a pattern is.
#[derive(Clone, Copy)]
struct Setting {
    /// A capitalised name is then a constant or a variant. Elsewhere it can only be a binding.
    is_refutable: bool,
    stage: Stage,
    /// Inside a later case of a `|`: where the first case's variables start.
    bound_since: Option<usize>,
}

impl Translator<'_> {
    pub(super) fn irrefutable(&mut self, pattern: &Pat, stage: Stage) -> Both {
        self.pattern(pattern, Setting { is_refutable: false, stage, bound_since: None })
    }

    /// The pattern of a parameter or a `for`, and a dead statement for the start of its scope.
    /// That identifies the variants of a `|`, and confirms that a path goes through a type.
    pub(super) fn parameter(&mut self, pattern: &Pat, stage: Stage) -> (Both, TokenStream) {
        let is_doubtful = |inner: &Pat| {
            matches!(inner, Pat::Or(_))
                || !matches!(inner, Pat::Ident(_))
                    && path_of(inner).is_some_and(|path| self.of_parent(&path).is_some())
        };
        if !any_inside(pattern, &is_doubtful) {
            return (self.irrefutable(pattern, stage), quote!());
        }
        let (pattern, ty) = match pattern {
            Pat::Type(syn::PatType { pat, ty, .. }) => (&**pat, quote!(: #ty)),
            _ => (pattern, quote!()),
        };
        let whole = names::local(&format!("whole_{}_{}", self.or_patterns, self.scopes.slots()));
        let value = Both { dead: quote!(#whole), tree: quote!() };
        let checks = self.scrutinee(value, &[pattern], false).dead;
        let Both { dead, tree } = self.irrefutable(pattern, stage);
        (Both { dead: quote!(#whole @ (#dead) #ty), tree }, quote!(let _ = #checks;))
    }

    pub(super) fn refutable(&mut self, pattern: &Pat) -> Both {
        self.pattern(
            pattern,
            Setting { is_refutable: true, stage: Stage::Unknown, bound_since: None },
        )
    }

    fn pattern(&mut self, pattern: &Pat, setting: Setting) -> Both {
        let same = |tree| Both { dead: pattern.to_token_stream(), tree };
        let witness = self.witnesses.remove(&std::ptr::from_ref(pattern));
        match pattern {
            Pat::Wild(_) | Pat::Rest(_) => same(quote!(Pat::Wild)),
            Pat::Ident(binding) if !(setting.is_refutable && is_bare_name(binding)) => {
                self.binding(binding, setting)
            }
            Pat::Ident(_) | Pat::Path(_) => self.named(pattern, witness),
            Pat::Lit(literal) => {
                let value = self.pattern_value(&Expr::Lit(literal.clone()));
                same(quote!(Pat::Value(&#value)))
            }
            Pat::Range(range) => {
                let [start, end] = [&range.start, &range.end].map(|bound| {
                    let value = bound.as_ref().map(|bound| self.pattern_value(bound));
                    value.map_or(quote!(None), |value| quote!(Some(&#value)))
                });
                let inclusive = matches!(range.limits, syn::RangeLimits::Closed(_));
                same(quote!(Pat::Range(#start, #end, #inclusive)))
            }
            Pat::Type(typed) => {
                let (Both { dead, tree }, ty) = (self.pattern(&typed.pat, setting), &typed.ty);
                Both { dead: quote!(#dead: #ty), tree }
            }
            Pat::Paren(inner) => {
                let Both { dead, tree } = self.pattern(&inner.pat, setting);
                Both { dead: quote!((#dead)), tree }
            }
            Pat::Reference(reference) => {
                let (Both { dead, tree }, and, mutability) = (
                    self.pattern(&reference.pat, setting),
                    reference.and_token,
                    reference.mutability,
                );
                Both { dead: quote!(#and #mutability (#dead)), tree: quote!(Pat::Deref(&#tree)) }
            }
            Pat::Or(or) => {
                let later = Setting {
                    bound_since: setting.bound_since.or(Some(self.scopes.mark())),
                    ..setting
                };
                let cases = or.cases.iter().enumerate().map(|(index, case)| {
                    self.pattern(case, if index == 0 { setting } else { later })
                });
                let (dead, tree) = Both::unzip(cases.collect::<Vec<_>>());
                self.or_patterns += 1;
                let id = self.or_patterns;
                Both { dead: quote!((#(#dead)|*)), tree: quote!(Pat::Or(#id, &[#(#tree),*])) }
            }
            Pat::Tuple(tuple) => {
                let (dead, [before, _, after]) = self.sequence(&tuple.elems, setting);
                Both {
                    dead: quote!((#(#dead,)*)),
                    tree: quote!(Pat::Tuple(Name::Exact(""), #before, #after)),
                }
            }
            Pat::TupleStruct(tuple) => {
                let (dead, [before, _, after]) = self.sequence(&tuple.elems, setting);
                let (path, name) = (&tuple.path, self.name(&tuple.path, witness));
                Both {
                    dead: quote!(#path(#(#dead),*)),
                    tree: quote!(Pat::Tuple(#name, #before, #after)),
                }
            }
            Pat::Slice(slice) => {
                let (dead, [before, rest, after]) = self.sequence(&slice.elems, setting);
                Both {
                    dead: quote!([#(#dead),*]),
                    tree: quote!(Pat::Slice(#before, #rest, #after)),
                }
            }
            Pat::Struct(fields) => {
                let patterns = fields.fields.iter().map(|field| self.pattern(&field.pat, setting));
                let (dead, tree) = Both::unzip(patterns.collect::<Vec<_>>());
                let members = fields.fields.iter().map(|field| &field.member);
                let (names, rest) = (members.clone().map(member_name), &fields.rest);
                let (path, name) = (&fields.path, self.name(&fields.path, witness));
                Both {
                    dead: quote!(#path { #(#members: #dead,)* #rest }),
                    tree: quote!(Pat::Struct(#name, &[#((#names, #tree)),*], true)),
                }
            }
            _ => self.misplaced(pattern.span()),
        }
    }

    fn binding(&mut self, binding: &syn::PatIdent, setting: Setting) -> Both {
        let syn::PatIdent { by_ref, mutability, ident, subpat, .. } = binding;
        let earlier = setting.bound_since.and_then(|mark| self.scopes.slot_since(mark, ident));
        let is_mutable = by_ref.is_none() && mutability.is_some();
        let slot = earlier.unwrap_or_else(|| {
            self.scopes.declare(ident, setting.stage, is_mutable).to_token_stream()
        });
        let mode = match (by_ref, mutability) {
            (Some(_), Some(_)) => quote!(RefMut),
            (Some(_), None) => quote!(Ref),
            (_, Some(_)) => quote!(Mut),
            _ => quote!(Plain),
        };
        let inner = subpat.as_ref().map(|(_, inner)| self.pattern(inner, setting));
        // With `@ _`, a lower-case constant is an error and not a comparison.
        let dead = inner.as_ref().map_or(quote!(_), |inner| inner.dead.clone());
        let (name, inner) = (ident.unraw().to_string(), Both::optional(inner.as_ref()));
        let name = name.trim_start_matches("__cube_");
        Both {
            dead: quote!(#by_ref #mutability #ident @ #dead),
            tree: quote!(Pat::Bind(#slot, #name, Binding::#mode, #inner)),
        }
    }

    /// A constant, or a variant or struct without fields.
    fn named(&mut self, pattern: &Pat, witness: Option<u32>) -> Both {
        if let Some(path) = path_of(pattern) {
            // With braces, a binding or a constant of this name is an error.
            let name = self.name(&path, witness);
            return Both {
                dead: quote!(#pattern {}),
                tree: quote!(Pat::Struct(#name, &[], false)),
            };
        }
        let value = self.pattern_constant(&syn::parse_quote!(#pattern));
        if let Pat::Ident(_) = pattern {
            // Were it a variable's name, the pattern would bind it anew.
            self.preamble.push(quote!(const { ::core::mem::forget(#pattern) };));
        }
        Both { dead: pattern.to_token_stream(), tree: quote!(Pat::Value(&#value)) }
    }

    fn pattern_constant(&mut self, path: &Expr) -> TokenStream {
        let Both { dead, tree } = self.constant(path, path.span());
        self.preamble.push(quote!(#dead;));
        tree
    }

    fn pattern_value(&mut self, expr: &Expr) -> TokenStream {
        match ungrouped(expr) {
            Expr::Lit(syn::ExprLit { lit: Lit::Bool(value), .. }) => quote!(Expr::Bool(#value)),
            Expr::Lit(syn::ExprLit { lit: Lit::Char(value), .. }) => quote!(Expr::Char(#value)),
            Expr::Lit(literal) if !matches!(literal.lit, Lit::ByteStr(_)) => {
                self.number(&literal.lit, &quote!(LiteralType::Scrutinee))
            }
            constant => self.pattern_constant(constant),
        }
    }

    /// The dead patterns, and the trees before, of, and after the `..` among them.
    fn sequence<'p>(
        &mut self,
        patterns: impl IntoIterator<Item = &'p Pat>,
        setting: Setting,
    ) -> (Vec<TokenStream>, [TokenStream; 3]) {
        let (mut all, mut before, mut rest, mut after) = (Vec::new(), Vec::new(), None, Vec::new());
        for pattern in patterns {
            let both = self.pattern(pattern, setting);
            all.push(both.dead.clone());
            match rest {
                _ if is_rest(pattern) => rest = Some(both),
                None => before.push(both.tree),
                Some(_) => after.push(both.tree),
            }
        }
        (all, [quote!(&[#(#before),*]), Both::optional(rest.as_ref()), quote!(&[#(#after),*])])
    }
}

/// Whether a name stands alone and is spelled like a constant or a variant.
fn is_bare_name(binding: &syn::PatIdent) -> bool {
    let syn::PatIdent { by_ref, mutability, ident, subpat, .. } = binding;
    by_ref.is_none()
        && mutability.is_none()
        && subpat.is_none()
        && names::case(ident) != Case::Snake
}

/// Whether a pattern, or any inside it, passes a test.
pub(super) fn any_inside(pattern: &Pat, test: &dyn Fn(&Pat) -> bool) -> bool {
    struct Finder<'a>(&'a dyn Fn(&Pat) -> bool, bool);
    impl Visit<'_> for Finder<'_> {
        fn visit_pat(&mut self, pattern: &Pat) {
            self.1 |= self.0(pattern);
            visit::visit_pat(self, pattern);
        }

        fn visit_expr(&mut self, _: &Expr) {}
    }
    let mut finder = Finder(test, false);
    finder.visit_pat(pattern);
    finder.1
}
