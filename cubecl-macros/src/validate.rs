//! The lists of what `#[cube]` accepts. Whatever is not on them is refused before expansion, so that
//! no syntax is skipped without a word.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    Attribute, Block, Expr, Ident, ImplItem, Item, ItemImpl, ItemTrait, Lit, Macro, Pat,
    ReturnType, Signature, Stmt, TraitItem, Type,
};

use crate::Errors;
use crate::macros::{self, Call};
use crate::{attributes, names};

/// The attributes that leave the meaning of code alone.
const INERT_ATTRIBUTES: &str = "allow warn deny forbid expect doc inline cold must_use deprecated \
    track_caller automatically_derived target_feature no_mangle export_name link_section unsafe \
    test ignore should_panic rustfmt clippy diagnostic";

fn is_inert(attribute: &Attribute) -> bool {
    attribute
        .path()
        .segments
        .first()
        .is_some_and(|first| names::is_among(&first.ident, INERT_ATTRIBUTES))
}

/// Reports the attributes of a function, an impl or a trait that could rewrite the host's copy.
pub fn item_attributes(attributes: &[Attribute], errors: &mut Errors) {
    for attribute in attributes.iter().filter(|attribute| !is_inert(attribute)) {
        errors.add(
            attribute.span(),
            "this attribute could change the code on the host and not in kernels; put it above \
             `#[cube]`, or on a function without `#[cube]`",
        );
    }
}

pub fn impl_block(item: &ItemImpl, errors: &mut Errors) {
    item_attributes(&item.attrs, errors);
    for member in &item.items {
        match member {
            ImplItem::Fn(method)
                if item.trait_.is_none() && attributes::is_host_only(&method.attrs) => {}
            ImplItem::Fn(method) => item_attributes(&method.attrs, errors),
            ImplItem::Const(constant) => item_attributes(&constant.attrs, errors),
            ImplItem::Type(_) => {}
            // Its methods are then the host's alone, and kernels cannot call them.
            ImplItem::Macro(_) if item.trait_.is_none() => {}
            other => errors.add(other.span(), UNSEEN_MEMBER),
        }
    }
}

pub fn trait_definition(item: &ItemTrait, errors: &mut Errors) {
    item_attributes(&item.attrs, errors);
    for member in &item.items {
        match member {
            TraitItem::Fn(method) => item_attributes(&method.attrs, errors),
            TraitItem::Const(constant) => item_attributes(&constant.attrs, errors),
            TraitItem::Type(_) => {}
            other => errors.add(other.span(), UNSEEN_MEMBER),
        }
    }
}

const UNSEEN_MEMBER: &str = "`#[cube]` cannot see inside this member; write it out";

/// Whether a trait can have a `#[cube]` impl.
pub fn implementable(path: &syn::Path, errors: &mut Errors) -> bool {
    let name = names::last(path);
    let remedy = match &*name.to_string() {
        "Drop" => "kernels do not run destructors; call a method instead",
        "Debug" | "Display" | "Hash" | "Copy" | "Eq" => "remove `#[cube]` from this impl",
        _ => return true,
    };
    errors.add(name.span(), format!("`{name}` cannot be implemented for kernels: {remedy}"));
    false
}

/// Checks all of a signature but its parameters.
pub fn signature(signature: &Signature, errors: &mut Errors) {
    if let Some(token) = &signature.asyncness {
        errors.add(token.span, "a kernel cannot be `async`; launches are already asynchronous");
    }
    if let ReturnType::Type(_, result) = &signature.output {
        ty(result, errors);
        if matches!(**result, Type::Never(_)) {
            let message = "a `#[cube]` function cannot return `!`; use `panic!` or `terminate!` in its caller";
            errors.add(result.span(), message);
        }
    }
}

/// Why a device cannot hold the std type of this name. This only improves the error: no value of
/// such a type has a lowering.
fn unfit_type(name: &Ident) -> Option<String> {
    names::is_among(name, "Vec Box String Rc Arc HashMap HashSet BTreeMap BTreeSet VecDeque").then(|| {
        format!(
            "a kernel has no heap, so it cannot hold a `{name}`; use an array or a slice, or keep \
             it inside `comptime!` and `#[comptime]` parameters"
        )
    })
}

/// Reports the parts of a type that no device can hold.
pub fn ty(ty: &Type, errors: &mut Errors) {
    struct Types<'a>(&'a mut Errors);
    impl Visit<'_> for Types<'_> {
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
    Types(errors).visit_type(ty);
}

pub fn body<'a>(params: impl IntoIterator<Item = &'a Pat>, body: &Block, errors: &mut Errors) {
    let mut checker = Body(errors);
    for pattern in params {
        checker.irrefutable(pattern);
        checker.visit_pat(pattern);
    }
    checker.visit_block(body);
}

/// Whether a literal is a number that leaves its type to inference.
pub fn is_open(literal: &Lit) -> bool {
    matches!(literal, Lit::Int(_) | Lit::Float(_)) && literal.suffix().is_empty()
}

/// The first such literal in a pattern, outside its guard and its type.
pub fn open_literal_in(pattern: &Pat) -> Option<Span> {
    struct Finder(Option<Span>);
    impl Visit<'_> for Finder {
        fn visit_lit(&mut self, literal: &Lit) {
            self.0 = self.0.or(is_open(literal).then(|| literal.span()));
        }

        fn visit_pat_guard(&mut self, guarded: &syn::PatGuard) {
            self.visit_pat(&guarded.pat);
        }

        fn visit_type(&mut self, _: &Type) {}

        fn visit_generic_argument(&mut self, _: &syn::GenericArgument) {}
    }
    let mut finder = Finder(None);
    finder.visit_pat(pattern);
    finder.0
}

struct Body<'a>(&'a mut Errors);

impl Body<'_> {
    /// A literal there, as in `0 | _`, tests nothing, but it could decide a type unseen.
    fn irrefutable(&mut self, pattern: &Pat) {
        if let Some(span) = open_literal_in(pattern) {
            self.0.add(span, "in a pattern that always matches, give this literal a suffix");
        }
    }
}

impl Visit<'_> for Body<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let message = match expr {
            Expr::Array(_)
            | Expr::Assign(_)
            | Expr::Binary(_)
            | Expr::Block(_)
            | Expr::Break(_)
            | Expr::Call(_)
            | Expr::Continue(_)
            | Expr::Field(_)
            | Expr::ForLoop(_)
            | Expr::Group(_)
            | Expr::If(_)
            | Expr::Index(_)
            | Expr::Infer(_)
            | Expr::Let(_)
            | Expr::Lit(_)
            | Expr::Loop(_)
            | Expr::Macro(_)
            | Expr::Match(_)
            | Expr::MethodCall(_)
            | Expr::Paren(_)
            | Expr::Path(_)
            | Expr::Range(_)
            | Expr::Reference(_)
            | Expr::Return(_)
            | Expr::Struct(_)
            | Expr::Try(_)
            | Expr::Tuple(_)
            | Expr::Unary(_)
            | Expr::Unsafe(_)
            | Expr::While(_) => return visit::visit_expr(self, expr),
            Expr::Closure(closure) if closure.asyncness.is_none() => {
                closure.inputs.iter().for_each(|pattern| self.irrefutable(pattern));
                return visit::visit_expr(self, expr);
            }
            Expr::Cast(cast) => {
                ty(&cast.ty, self.0);
                return visit::visit_expr(self, expr);
            }
            // The host evaluates a constant and a length, so they can be any Rust.
            Expr::Const(_) => return,
            Expr::Repeat(repeat) => return self.visit_expr(&repeat.expr),
            Expr::Async(_) | Expr::Await(_) | Expr::Closure(_) => {
                "kernels cannot use `async`; units wait with `sync_cube`"
            }
            Expr::RawAddr(_) => "kernels have no raw pointers; use a reference",
            _ => "this kind of expression cannot be used in a kernel",
        };
        self.0.add(expr.span(), message);
    }

    fn visit_pat(&mut self, pattern: &Pat) {
        let message = match pattern {
            Pat::Lit(literal) if matches!(literal.lit, Lit::Str(_)) => {
                "a kernel can match only numbers and `bool`; match text inside `comptime!`"
            }
            Pat::Guard(_)
            | Pat::Ident(_)
            | Pat::Lit(_)
            | Pat::Or(_)
            | Pat::Paren(_)
            | Pat::Path(_)
            | Pat::Range(_)
            | Pat::Reference(_)
            | Pat::Rest(_)
            | Pat::Slice(_)
            | Pat::Struct(_)
            | Pat::Tuple(_)
            | Pat::TupleStruct(_)
            | Pat::Type(_)
            | Pat::Wild(_) => return visit::visit_pat(self, pattern),
            _ => "`#[cube]` cannot see inside this pattern; write it out",
        };
        self.0.add(pattern.span(), message);
    }

    fn visit_lit(&mut self, literal: &Lit) {
        if !matches!(
            literal,
            Lit::Bool(_)
                | Lit::Byte(_)
                | Lit::ByteStr(_)
                | Lit::Char(_)
                | Lit::Float(_)
                | Lit::Int(_)
                | Lit::Str(_)
        ) {
            let message =
                "a kernel has only numbers, `bool` and the text of messages; use an integer";
            self.0.add(literal.span(), message);
        }
    }

    fn visit_stmt(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Expr(Expr::Verbatim(tokens), Some(_)) if tokens.is_empty() => {}
            Stmt::Local(local) => {
                let is_comptime =
                    local.init.as_ref().is_some_and(|init| macros::is_comptime(&init.expr));
                if let (Pat::Type(typed), false) = (&local.pat, is_comptime) {
                    ty(&typed.ty, self.0);
                }
                if local.init.as_ref().is_none_or(|init| init.diverge.is_none()) {
                    self.irrefutable(&local.pat);
                }
                self.visit_local(local);
            }
            _ => visit::visit_stmt(self, statement),
        }
    }

    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Const(_)
            | Item::Enum(_)
            | Item::Fn(_)
            | Item::Impl(_)
            | Item::Mod(_)
            | Item::Static(_)
            | Item::Struct(_)
            | Item::Trait(_)
            | Item::Type(_)
            | Item::Use(_) => {}
            Item::Macro(definition) if definition.ident.is_some() => {}
            _ => self.0.add(item.span(), "move this item out of the `#[cube]` function"),
        }
    }

    fn visit_expr_path(&mut self, path: &syn::ExprPath) {
        path.attrs.iter().for_each(|attribute| self.visit_attribute(attribute));
        let mut segments = path.path.segments.iter().rev().map(|segment| &segment.ident);
        if let (Some(name), Some(owner)) = (segments.next(), segments.next())
            && names::case(name) == names::Case::Snake
            && let Some(message) = unfit_type(owner)
        {
            self.0.add(owner.span(), message);
        }
    }

    fn visit_expr_for_loop(&mut self, looping: &syn::ExprForLoop) {
        for attribute in &looping.attrs {
            match (attribute.path().is_ident("unroll"), &attribute.meta) {
                (false, _) => self.visit_attribute(attribute),
                (true, syn::Meta::Path(_)) => {}
                (true, _) => match attribute.parse_args() {
                    Ok(condition) => self.visit_expr(&condition),
                    Err(_) => {
                        self.0.add(attribute.span(), "write `#[unroll]` or `#[unroll(condition)]`")
                    }
                },
            }
        }
        self.irrefutable(&looping.pat);
        self.visit_pat(&looping.pat);
        self.visit_expr(&looping.expr);
        self.visit_block(&looping.body);
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        let message = match attribute.path().get_ident() {
            _ if is_inert(attribute) => return,
            Some(name) if name == "unroll" => "`#[unroll]` goes on a `for` loop",
            Some(name) if name == "cfg" || name == "cfg_attr" => {
                "`#[cube]` cannot apply `#[cfg]` here; put it on a statement, or use `if cfg!(…)`"
            }
            _ => "`#[cube]` does not know this attribute; remove it",
        };
        self.0.add(attribute.span(), message);
    }

    fn visit_macro(&mut self, call: &Macro) {
        match Call::parse(call) {
            Err(error) => self.0.0.push(error),
            Ok(Call::Comptime(statements)) => {
                statements.iter().for_each(|statement| Exits(self.0).visit_stmt(statement));
            }
            Ok(Call::Constant | Call::Terminate) => {}
            Ok(Call::Expr(expr)) => self.visit_expr(&expr),
            Ok(Call::Panic(message) | Call::Print(message)) => {
                message.args.iter().for_each(|arg| self.visit_expr(arg));
            }
        }
    }

    fn visit_type(&mut self, _: &Type) {}

    fn visit_generic_argument(&mut self, _: &syn::GenericArgument) {}
}

/// Finds where host code would leave the function, which is not running then.
struct Exits<'a>(&'a mut Errors);

impl Visit<'_> for Exits<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        let span = match expr {
            Expr::Return(exit) => exit.return_token.span,
            Expr::Try(attempt) => attempt.question_token.span,
            Expr::Closure(_) | Expr::Async(_) => return,
            _ => return visit::visit_expr(self, expr),
        };
        let message = "`comptime!` cannot return from the function; give a value, and test that \
                       outside `comptime!`";
        self.0.add(span, message);
    }

    fn visit_item(&mut self, _: &Item) {}
}
