//! Keys and values on shuffled pages, with NaN on the others and junk in the table's unused entries.

use cubecl::DType::{BF16, F16, F32};

use crate::case::{ALL_AXES, Case, Side};
use crate::functions::Change;
use crate::storage::Order::{Contiguous, Odd, Projection};

#[test]
fn any_page_size() {
    for (dtype, size) in [(F16, 1), (BF16, 7), (F16, 16), (F32, 48), (BF16, 256)] {
        let case = Case::ragged(dtype, Side::dense(2), Side::padded(100, &[100, 0, 17, 48]), 16);
        Case { page_size: Some(size), ..case.heads(2, 1).causal() }.sample();
    }
}

#[test]
fn full_pages_need_no_lengths() {
    Case { sequences: 2, page_size: Some(12), ..Case::new(F16, [3, 72, 24]).heads(2, 2) }.sample();
}

#[test]
fn packed_queries_fill_a_cache() {
    let case =
        Case::ragged(BF16, Side::packed(&[70, 1, 9], 2), Side::padded(140, &[133, 65, 9]), 16);
    let orders = [Projection, Projection, Odd, Contiguous];
    Case { page_size: Some(16), window: Some((70, 0)), orders, ..case }.sample();
}

#[test]
fn options_count_keys_within_the_sequence() {
    let case = Case::ragged(F16, Side::dense(4), Side::padded(50, &[50, 23]), 16).heads(2, 1);
    Case {
        page_size: Some(9),
        mask: Some(ALL_AXES),
        bias: Some((F32, ALL_AXES)),
        change: Some(Change::Stamp),
        dropout: Some(0.3),
        ..case
    }
    .sample();
}
