//! What a mirror cannot do as std does.

use cubecl::prelude::*;

use super::clones::Heir;
use crate::harness::{assert_refused, one};
use common::on_devices;

#[cube]
struct Row(usize);

impl core::ops::Index<Row> for [u32] {
    type Output = [u32];

    fn index(&self, row: Row) -> &[u32] {
        &self[row.0 * 4..][..4]
    }
}

#[cube(launch)]
fn refused(x: &mut [u32], #[comptime] case: u32) {
    let heir = Heir(x[0]);
    let items = (0..4).map(move |item| item + Heir::clone(&heir).0);
    x[0] = match case {
        0 => x[Row(1)][0],        // index
        _ => items.clone().sum(), // capture
    };
}

#[test]
fn each_is_an_error_with_its_line_and_remedy() {
    let cases = [
        ("index", "cannot be an index in a kernel; index with a `usize` or a range"),
        ("capture", "Heir`; capture a reference"),
    ];
    on_devices(&["cpu"], |client| {
        let mut x = client.zeros(8)?;
        for (case, (marker, remedy)) in (0..).zip(cases) {
            let outcome = refused::launch(client, one(), &mut x, case);
            assert_refused(outcome, include_str!("refusals.rs"), marker, remedy);
        }
        Ok(())
    });
}
