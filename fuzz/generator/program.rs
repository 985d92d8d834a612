//! Whole programs. rustc's time grows with their size, so most are small and aimed.

use crate::Generator;
use crate::features::FEATURES;
use crate::pool::Pool;
use crate::types::Ty;

/// One program in this many is a large one, of any statements.
const GENERAL_ODDS: usize = 16;

/// The names of the features that a seed draws, and its program.
pub fn generate(seed: u64, pool: &Pool) -> (String, String) {
    let mut generator = Generator { state: seed, pool: pool.clone(), ..Generator::default() };
    let is_general = generator.one_in(GENERAL_ODDS);
    let counts: &[usize] = if is_general { &[0, 0, 1] } else { &[1, 1, 1, 1, 1, 1, 1, 2, 2, 3] };
    let count = generator.pick(counts);
    generator.pending = generator.pick_distinct(FEATURES, count);
    let mut names = Vec::from_iter(generator.pending.iter().map(|feature| feature.name));
    names.extend(is_general.then_some("general"));
    names.sort_unstable();

    let case = if is_general { generator.general() } else { generator.case(0) };
    (names.join(" "), generator.items + &case)
}

impl Generator {
    fn general(&mut self) -> String {
        self.scope.shadows = self.one_in(3);
        if self.one_in(2) {
            let (params, result) = (vec![self.ty(1), self.ty(0)], self.ty(1));
            let helper = self
                .function("helper", &params, &result, |this| this.stmt(3) + &this.expr(&result, 2));
            self.items += &helper;
            self.scope.callables.push(("helper".into(), params, result));
        }
        self.case(4)
    }

    fn case(&mut self, statements: usize) -> String {
        self.function("case", &[Ty::U32, Ty::U32], &Ty::U32, |this| {
            this.scope.has_hash = true;
            let mut text = String::from_iter((0..statements).map(|_| this.stmt(3)));
            while !this.pending.is_empty() {
                text += &this.surrounded_feature();
            }
            // Every variable counts in the result.
            let names = this.visible(0).into_iter().map(|variable| variable.name);
            let result = names.fold("h".into(), |all: String, one| format!("note({all}, {one})"));
            format!("let mut h = 0u32;\n{text}{result}")
        })
    }

    fn function(
        &mut self,
        name: &str,
        params: &[Ty],
        result: &Ty,
        body: impl FnOnce(&mut Self) -> String,
    ) -> String {
        self.body(result, |this| {
            let param = |ty: &Ty| format!("mut {}: {ty}, ", this.declare(ty.clone(), true));
            let params = String::from_iter(params.iter().map(param));
            format!(
                "#[cube]\npub fn {name}({params}xs: &[u32]) -> {result} {{\n{}\n}}\n",
                body(this)
            )
        })
    }
}
