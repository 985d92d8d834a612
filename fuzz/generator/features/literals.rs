//! Literals without a suffix, whose values show which type was inferred for them.

use super::note;
use crate::Generator;
use crate::types::Ty;

impl Generator {
    /// An expression that can have the type `ty`, and has it only if its context says so.
    fn untyped(&mut self, ty: &str, depth: usize) -> String {
        let bits: u32 = ty[1..].parse().expect("an integer type ends in its width");
        let largest = u64::MAX >> (64 - bits + u32::from(ty.starts_with('i')));
        match self.below(if depth == 0 { 5 } else { 9 }) {
            0 | 1 => (largest - self.below(100) as u64).to_string(),
            2 => format!("(1 << {})", self.input()),
            3 => format!("(!{} >> {})", self.below(9), self.input()),
            4 => format!("({} << {})", 1 + self.below(7), bits.min(32) - 1),
            5 => {
                let [first, second] = [(); 2].map(|()| self.untyped(ty, depth - 1));
                format!("({})", self.either(&first, &second))
            }
            6 => format!("(!{})", self.untyped(ty, depth - 1)),
            _ => format!("({{ let _ = {}; {} }})", self.input(), self.untyped(ty, depth - 1)),
        }
    }

    fn inferred_ty(&mut self) -> &'static str {
        self.word("u64 u64 i64 u32 u16 u8 i8")
    }

    pub(super) fn literal(&mut self) -> String {
        let (ty, name) = (self.inferred_ty(), self.name("n"));
        let value = self.untyped(ty, 2);
        match self.below(7) {
            0 => format!("let {name}: {ty} = {value};\n{}", note(&name)),
            1 => {
                format!("let {name} = {value};\n{}h = note::<{ty}>(h, {name});\n", self.interlude())
            }
            2 => note(&format!("(|| -> {ty} {{ {value} }})()")),
            _ => note(&format!("{value} as {ty}")),
        }
    }

    /// Only the bounds of an `impl Trait` result give the type.
    pub(super) fn opaque_result(&mut self) -> String {
        let (ty, name, argument) = (self.inferred_ty(), self.name("opaque"), self.input());
        let value = self.detached(|this| {
            this.admit("x", &Ty::U32, false);
            this.untyped(ty, 1)
        });
        let (bound, body, finish) = match self.below(5) {
            0 => (format!("Iterator<Item = {ty}>"), format!("[{value}].into_iter()"), ".next()"),
            1 => (format!("Fn() -> Option<{ty}>"), format!("move || Some({value})"), "()"),
            2 => (format!("FnOnce() -> ({ty}, u32)"), format!("move || ({value}, x)"), "()"),
            _ => (format!("Fn(u32) -> {ty}"), format!("|x| {value}"), "(h)"),
        };
        self.items += &format!("#[cube]\nfn {name}(x: u32) -> impl {bound} {{ {body} }}\n");
        note(&format!("{name}({argument}){finish}"))
    }

    /// `?` converts with `From`, so it leaves a literal error an `i32`.
    pub(super) fn question_mark(&mut self) -> String {
        let (ty, name) = (self.word("i64 i64 i32"), self.name("attempt"));
        let body = self.detached(|this| {
            this.admit("x", &Ty::U32, false);
            let (error, test) = (this.untyped("i32", 1), this.coin());
            match this.below(4) {
                0 => format!("if {test} {{ Err({error})?; }} Ok(x)"),
                1 => format!("Ok({test}.then_some(x).ok_or_else(|| {error})? + 1)"),
                2 => format!("if {test} {{ return Err({error}); }} Ok(x)"),
                _ => format!("Ok(x.checked_sub({}).ok_or({error})?)", this.below(99)),
            }
        });
        self.items += &format!("#[cube]\nfn {name}(x: u32) -> Result<u32, {ty}> {body}\n");
        note(&format!("{name}({})", self.input()))
    }
}
