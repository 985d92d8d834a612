//! A loop is lowered again until its variables keep their form. The passes over nested loops must
//! add up, and not multiply.

// One macro writes every kind of step as an assignment.
#![allow(clippy::assign_op_pattern)]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cubecl::prelude::*;

use crate::harness::{one, output};
use common::on_devices;

/// A kernel of loops nested one deeper than there are `+`s. Each carries a variable that begins as
/// `$start`, and the innermost counts how often it is lowered.
macro_rules! nested {
    ($name:ident($x:ident, $v:ident = $start:expr) $step:expr => $end:expr; $($depth:tt)*) => {
        nested!(@wrap $name $x $v $start, $end; { comptime!(PASSES.fetch_add(1, Relaxed)); $v = $step; } + $($depth)*);
    };
    (@wrap $name:ident $x:ident $v:ident $start:expr, $end:expr; $body:block + $($depth:tt)*) => {
        nested!(@wrap $name $x $v $start, $end; {
            let mut carried = $start;
            for _ in 0..$x[0][0] {
                let mut $v = $start;
                $body;
                carried = $v;
            }
            $v = carried;
        } $($depth)*);
    };
    (@wrap $name:ident $x:ident $v:ident $start:expr, $end:expr; $body:block) => {
        #[test]
        fn $name() {
            static PASSES: AtomicU32 = AtomicU32::new(0);

            #[cube(launch)]
            #[allow(unused_assignments)]
            fn kernel($x: &[Line<u32>], out: &mut [Line<u32>]) {
                let mut $v = $start;
                $body;
                out[0] = $end;
            }

            on_devices(&["cpu"], |client| {
                let x = client.upload(&[1, 7])?;
                let out = output(client, 2, |out| kernel::launch(client, one(), x.lines(2), out.lines_mut(2)))?;
                assert_eq!(out, [1u32, 7]);
                Ok(())
            });
            // Where there is NVRTC, the kernel is lowered for that too.
            assert!(PASSES.load(Relaxed) <= 2 * 13, "{PASSES:?} passes over 12 loops");
        }
    };
}

nested!(options(x, v = None) Some(x[0]) => v.unwrap(); + + + + + + + + + + +);
nested!(references(x, v = None) x.first() => *v.unwrap(); + + + + + + + + + + +);
nested!(lines(x, v = Line::new(0)) v + x[0] => v; + + + + + + + + + + +);
