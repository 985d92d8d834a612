//! Coercions of references, at each kind of site where rustc makes one.

use super::note;
use crate::Generator;
use crate::types::Ty;

/// A reference that coerces to `&pointee`.
struct Source {
    expr: String,
    /// Its type, where `'a` is the lifetime that the result keeps.
    ty: String,
    pointee: String,
    /// Changes what the source went through, which the result must not follow.
    afterwards: String,
}

impl Generator {
    fn coercible(&mut self, text: &mut String) -> Source {
        let item = if self.one_in(2) { Ty::U32 } else { self.structure() };
        let (array, slice) = (Ty::Array(item.clone().into(), 2), format!("[{item}]"));
        if self.one_in(3) {
            let (ty, pointee, borrow) = match self.below(3) {
                0 => (array, slice, ""),
                1 => (array, slice, "mut "),
                _ => (item.clone(), item.to_string(), "mut "),
            };
            let expr = format!("&{borrow}{}", self.local(&ty, text));
            return Source {
                expr,
                ty: format!("&'a {borrow}{ty}"),
                pointee,
                afterwards: "".into(),
            };
        }

        let base = match item == Ty::U32 {
            true => "xs".into(),
            false => self.local(&array, text),
        };
        let (pointee, first, second) = match self.one_in(2) {
            true => (slice, format!("&{base}[..]"), format!("&{base}[1..]")),
            false => (item.to_string(), format!("&{base}[0]"), format!("&{base}[1]")),
        };
        let (holder, borrows) = (self.name("r"), self.pick(&["&", "&", "&&", "&mut "]));
        *text += &format!("let mut {holder} = {first};\n");
        let mut expr = format!("{borrows}{holder}");
        if borrows == "&&" || self.one_in(2) {
            let outer = self.name("r");
            *text += &format!("let {outer} = {expr};\n");
            expr = outer;
        }
        let afterwards = format!("{holder} = {second};\n");
        Source { expr, ty: format!("{borrows}&'a {pointee}"), pointee, afterwards }
    }

    /// Wraps an expression in others that pass the expected type on to it. Gives the outer type.
    fn coercion_site(&mut self, mut expr: String, mut ty: String) -> (String, String) {
        for _ in 0..self.below(3) {
            (expr, ty) = match self.below(8) {
                0 | 1 => (format!("Some({expr})"), format!("Option<{ty}>")),
                2 => (format!("({expr}, 1)"), format!("({ty}, u32)")),
                3 => (format!("[{expr}]"), format!("[{ty}; 1]")),
                4 => (format!("Holder {{ inner: {expr} }}"), format!("Holder<{ty}>")),
                5 => (format!("Wrap({expr})"), format!("Wrap<{ty}>")),
                6 => (format!("{{ {expr} }}"), ty),
                _ => (format!("if {} {{ {expr} }} else {{ {expr} }}", self.coin()), ty),
            };
        }
        (expr, ty)
    }

    pub(super) fn coercion(&mut self) -> String {
        let mut text = String::new();
        let Source { expr, ty: from, pointee, afterwards } = self.coercible(&mut text);
        let (result, function) = (self.name("r"), self.name("coerce"));
        let site = |this: &mut Self, expr: &str| {
            this.scoped(|this| {
                // A condition may not read what the source borrows.
                this.scope.variables.clear();
                this.coercion_site(expr.into(), format!("&'a {pointee}"))
            })
        };
        let form = self.below(7);
        let (value, ty) = site(self, if form < 2 { "from" } else { &expr });
        let elided = ty.replace("'a ", "");
        text += &match form {
            0 | 1 => {
                let body = if form == 0 { value } else { format!("return {value};") };
                self.items += &format!(
                    "#[cube]\nfn {function}<'a>(from: {from}, xs: &[u32]) -> {ty} {{ {body} }}\n"
                );
                format!("let {result} = {function}({expr}, xs);\n")
            }
            2 => {
                self.items += &format!("#[cube]\nfn {function}<'a>(to: {ty}) -> {ty} {{ to }}\n");
                format!("let {result} = {function}({value});\n")
            }
            3 => format!(
                "let {function} = |to: {elided}| note(0, to);\n\
                 let {result} = {function}({value});\n"
            ),
            4 => format!("let {result}: {elided};\n{result} = {value};\n"),
            _ => format!("let {result}: {elided} = {value};\n"),
        };
        text + &afterwards + &note(&result)
    }

    /// Writes through a `&mut` that a coercion made: a reborrow, or a slice of an array.
    pub(super) fn mutable_coercion(&mut self) -> String {
        let (item, mut text) = (self.small_ty(), String::new());
        let (holder, result) = (self.name("r"), self.name("r"));
        let is_slice = self.one_in(2);
        let lens = [2, 1 + self.below(3)];
        let [first, second] = lens.map(|len| match is_slice {
            true => self.local(&Ty::Array(item.clone().into(), len), &mut text),
            false => self.local(&item, &mut text),
        });
        let (ty, place) = match is_slice {
            true => (format!("&mut [{item}]"), format!("(*{result}.last_mut().unwrap())")),
            false => (format!("&mut {item}"), format!("(*{result})")),
        };
        text += &self.hiding(&[&first, &second], |this| {
            let (mut source, mut block) = (format!("&mut {first}"), String::new());
            if !is_slice || this.one_in(2) {
                block += &format!("let mut {holder}: {ty} = {source};\n");
                source = format!("{}{holder}", this.pick(&["", "&mut ", "&mut "]));
            }
            if this.one_in(2) {
                source = this.either(&source, &format!("&mut {second}"));
            }
            let change = this.frozen(|this| this.change(&place, &item));
            block += &match this.below(3) {
                0 => format!("if let Some({result}) = Some::<{ty}>({source}) {{ {change}}}\n"),
                1 => format!("(|{result}: {ty}| {{ {change}}})({source});\n"),
                _ => format!(
                    "match (Holder::<{ty}> {{ inner: {source} }}).inner \
                     {{ {result} => {{ {change}}} }}\n"
                ),
            };
            format!("{{\n{block}}}\n")
        });
        text + &note(&first) + &note(&second)
    }
}
