//! Programs whose fault only a launch can see.

use core::cell::Cell;
use core::marker::Copy as Plain;

use cubecl::prelude::*;

use crate::harness::{assert_refused, one};
use common::on_devices;

#[cube]
struct Meters(u32);

const CONVERT: fn(u32) -> Meters = |km| Meters(km * 1000);

#[cube]
struct Sub;

#[cube]
impl Sub {
    fn sub(x: u32, y: u32) -> u32 {
        x.saturating_sub(y)
    }
}

#[cube]
#[derive(Default)]
struct Level(u32);

impl Level {
    fn default() -> Self {
        Self(3)
    }
}

#[cube]
#[derive(Clone, Plain)]
struct Count(u32);

mod cmp {
    #[cubecl::cube]
    pub fn max<T>(first: T, _: T) -> T {
        first
    }
}

#[cube]
fn moved_base(a: u32) -> u32 {
    let (u, v) = ([a, 1], [3, 2]);
    let mut p = &u;
    (*p)[{
        p = &v; // index
        0
    }]
}

#[cube]
fn counted() -> u32 {
    let count = comptime!(Cell::new(1u32)); // cell
    comptime!(count.set(5));
    comptime!(count.get())
}

#[cube]
fn retargeted(a: u32) -> u32 {
    let mut pair = (&a, 1);
    let outer = &mut pair;
    let first = || {
        let (&value, _) = *outer;
        value
    };
    outer.0 = &2;
    first() // taken apart
}

#[cube]
fn guarded(a: u32) -> u32 {
    let pairs = (Some((a, 1)), (3, 9));
    matches!(pairs, (Some((x, _) | (_, x)), (y, _) | (_, y)) if x + y > 9).into() // order
}

#[cube]
#[derive(Clone, Copy)]
struct Setting<T: Clone + 'static> {
    #[comptime]
    value: T,
}

const PAIR: Setting<[u32; 2]> = Setting { value: [5, 6] };
const BYTES: Setting<[u8; 4]> = Setting { value: [1; 4] };

#[cube]
fn overwritten(a: u32) -> u32 {
    let mut values = [a; 3];
    let [_, rest @ ..] = &mut values;
    *rest = PAIR.value; // opaque array
    values[1]
}

#[cube]
fn retargeted_deep(a: u32) -> u32 {
    let mut inner = (&a,);
    let outer = (&inner,);
    let first = || {
        let (&(&value,),) = outer;
        value
    };
    inner.0 = &2;
    first() // two deep
}

#[cube]
fn replaced_callee(a: u32) -> u32 {
    let mut function = if a < 5 { guarded } else { retargeted };
    let callee = &mut function;
    callee({
        *callee = retargeted; // callee
        a
    })
}

fn through_blocks(client: &ComputeClient, x: &mut Buffer<u32>) -> cubecl::Result<()> {
    #[cube]
    fn value() -> u32 {
        1
    }
    {
        fn value() -> u32 {
            2
        }

        #[cube(launch)]
        fn inner(x: &mut [u32]) {
            x[0] = value(); // blocks
        }
        inner::launch(client, one(), x)
    }
}

#[cube(launch)]
fn refused(x: &mut [u32], #[comptime] case: u32) {
    x[0] = match case {
        0 => CONVERT(x[0]).0,    // constant
        1 => Sub::sub(x[0], 1),  // trait's name
        2 => Level::default().0, // inherent
        3 => cmp::max(x[0], 1),  // module's name
        4 => moved_base(x[0]),
        5 => counted(),
        6 => retargeted(x[0]),
        7 => guarded(x[0]),
        8 => overwritten(x[0]),
        9 => u32::from_le_bytes(BYTES.value), // opaque bytes
        10 => retargeted_deep(x[0]),
        11 => replaced_callee(x[0]),
        _ => Clone::clone(&Count(x[0])).0, // renamed
    };
}

#[test]
fn each_is_an_error_with_its_line_and_remedy() {
    let cases = [
        ("constant", "call a `#[cube]` function by its name"),
        ("trait's name", "Sub::sub`, and a kernel would call another function"),
        ("inherent", "Level::default`, and a kernel would call another function"),
        ("module's name", "refusals::cmp::max<u32>`, and a kernel would call another function"),
        ("index", "compute the index or the arguments in a `let` first"),
        ("cell", "keep it inside one `comptime!`"),
        ("taken apart", "or follow the reference outside"),
        ("order", "write an arm for each case"),
        ("opaque array", "cannot look inside this comptime value"),
        ("opaque bytes", "cannot look inside this comptime value"),
        ("two deep", "or follow the reference outside"),
        ("callee", "compute the index or the arguments in a `let` first"),
        ("renamed", "derive it by that name"),
    ];
    on_devices(&["cpu"], |client| {
        let mut x = client.zeros(1)?;
        for (case, (marker, remedy)) in (0..).zip(cases) {
            let outcome = refused::launch(client, one(), &mut x, case);
            assert_refused(outcome, include_str!("refusals.rs"), marker, remedy);
        }
        let outcome = through_blocks(client, &mut x);
        assert_refused(
            outcome,
            include_str!("refusals.rs"),
            "blocks",
            "another function of that name",
        );
        Ok(())
    });
}
