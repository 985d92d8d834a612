//! Reductions that a user writes.

use cubecl::prelude::*;
use cubecl::reduce::{Reduce, Reduction};
use cubecl::std::testing::{Input, Tolerance, assert_close, download_f64};

use crate::cases::{for_cases, random_shape};
use crate::{random_strategy, reference};

/// Fields of different sizes, with padding between them.
#[cube]
#[derive(Clone, Copy, Default)]
struct Span {
    is_found: bool,
    first: u32,
    last: u32,
}

/// The distance from the first element above a threshold to the last, or −1. It relies on the
/// order in which `add` is promised its elements.
#[cube(launch)]
#[derive(Clone, Copy)]
struct SpanAbove(f32);

#[cube]
impl Reduction for SpanAbove {
    type Value = f32;
    type State = Span;
    type Output = i32;

    fn identity(&self) -> Span {
        Span { is_found: false, first: u32::MAX, last: 0 }
    }

    fn add(&self, span: Span, value: f32, index: usize) -> Span {
        if value <= self.0 {
            return span;
        }
        let first = if span.is_found { span.first } else { index as u32 };
        Span { is_found: true, first, last: index as u32 }
    }

    fn merge(&self, a: Span, b: Span) -> Span {
        let (first, last) = (a.first.min(b.first), a.last.max(b.last));
        Span { is_found: a.is_found || b.is_found, first, last }
    }

    fn finish(&self, span: Span, _: usize) -> i32 {
        if span.is_found { (span.last - span.first) as i32 } else { -1 }
    }
}

#[test]
fn a_users_reduction_gives_what_it_gives_on_the_host() {
    for_cases(4, |client, rng| {
        let (shape, span) = (random_shape(rng, 2000), SpanAbove(rng.pick(&[0.5, 0.95])));
        let mut axes = rng.permutation(shape.len());
        axes.truncate(1 + rng.below(3));
        let input = Input::new(rng.pick(&[DType::F32, DType::F16]), &shape).seed(rng.bits());
        let input = input.scrambled().upload(client)?;
        let reduce = Reduce::new(span).axes(&axes).strategy(random_strategy(rng));
        let on_host = |row: Vec<f64>| {
            let add = |state, (index, &value)| span.add(state, value as f32, index);
            f64::from(span.finish(row.iter().enumerate().fold(span.identity(), add), row.len()))
        };
        let expected = reference::rows(&input.values, &shape, &axes).into_iter().map(on_host);
        let result = download_f64(client, &reduce.run(client, &input.tensor)?)?;
        assert_close(&result, &Vec::from_iter(expected), Tolerance::EXACT);
        Ok(())
    });
}
