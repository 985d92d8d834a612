//! The Hopper kernel's large tiles and clusters, which problems of a test's size are not offered.

use cubecl::DType::{BF16, E4M3, E5M2, F16, F32, I8, I32};
use cubecl::Feature;

use crate::case::Order::{Columns, PaddedColumns, PaddedRows, Rows};
use crate::case::{Case, Narrow};

/// Checks a plan on the checking device and on each card that can run it.
fn force(plan: &'static str, case: Case) {
    let mut clients = common::clients();
    clients.retain(|client| client.info().supports(Feature::Wgmma));
    if std::env::var_os("CUBECL_DEVICE").is_none() {
        clients.push(cubecl::client("cpu-check:hopper").unwrap());
    }
    if clients.is_empty() {
        common::note("not tested: no device has Wgmma");
    }
    let case = Case { plan: Some(plan), ..case };
    clients.iter().for_each(|client| assert_eq!(case.check(client, |_| true), Ok(1)));
}

#[test]
fn clusters_share_tiles_in_each_layout() {
    for (plan, orders) in [
        ("hopper:m=128,n=256,down=2", [Rows, Rows, Rows]),
        ("hopper:m=64,n=192,down=4,stages=2", [Columns, Columns, PaddedRows]),
        ("hopper:m=192,n=48,down=1,across=2,depth=2", [Columns, Rows, PaddedColumns]),
        ("hopper:m=64,n=64,down=2,across=2,stages=2", [PaddedRows, Columns, Rows]),
    ] {
        force(plan, Case { orders, ..Case::new(BF16, [264, 136, 264]) });
    }
}

#[test]
fn wide_tiles_finish_each_type() {
    let fused =
        Case { has_epilogue: true, bias: Some((F32, vec![200])), ..Case::new(F16, [72, 72, 200]) };
    force("hopper:m=64,n=192,down=1", fused.clone());
    force(
        "hopper:m=64,n=160,down=1",
        Case { output: F32, bias: Some((F16, vec![72, 1])), ..fused.clone() },
    );
    force("hopper:m=64,n=128,down=2", Case { beta: 0.5, ..fused });
    for orders in [[Rows; 3], [Rows, Rows, PaddedColumns]] {
        // The second slab repeats a part of the first.
        force(
            "hopper:m=64,n=48,down=1",
            Case { beta: 2.0, orders, ..Case::new(F16, [72, 40, 72]) },
        );
    }
    force("hopper:m=256,n=32,down=1", Case { tf32: true, ..Case::new(F32, [200, 40, 35]) });
    force("hopper:m=64,n=96,down=2", Case { output: I32, ..Case::new(I8, [72, 144, 104]) });
}

#[test]
fn few_rows_become_the_short_side() {
    let base = Case {
        has_epilogue: true,
        bias: Some((F32, vec![200])),
        ..Case::new(BF16, [13, 200, 200])
    };
    force("hopper:m=64,n=16,down=1,swap=1", Case { orders: [Rows, Columns, Rows], ..base.clone() });
    force("hopper:m=128,n=32,down=2,swap=1", Case { beta: 2.0, ..base.clone() });
    force(
        "hopper:m=64,n=64,down=1,swap=1",
        Case { orders: [PaddedColumns, Rows, PaddedColumns], ..base },
    );
}

#[test]
fn ragged_rounds_are_cut_along_k() {
    // On the checker's four multiprocessors these have long pieces, helpers, and whole rounds before both.
    for (plan, [m, n]) in [
        ("hopper:m=64,n=32,down=1,pieces=3", [40, 24]),
        ("hopper:m=64,n=16,down=1,pieces=2,depth=4", [64, 48]),
        ("hopper:m=64,n=64,down=1,pieces=2,depth=2", [20, 440]),
        ("hopper:m=64,n=16,down=2,pieces=8,swap=1", [40, 104]),
    ] {
        let case = Case { has_epilogue: true, is_exact: true, ..Case::new(BF16, [m, 2568, n]) };
        force(plan, Case { orders: [Rows, Columns, Rows], ..case });
    }
    force(
        "hopper:m=64,n=32,down=1,pieces=4",
        Case { output: I32, ..Case::new(I8, [20, 2000, 32]) },
    );
}

#[test]
fn tf32_is_transposed_in_registers() {
    let case = Case { tf32: true, ..Case::new(F32, [72, 100, 136]) };
    force("hopper:m=128,n=64,down=1,swap=1", case.clone());
    force("hopper:m=64,n=96,down=2", Case { orders: [Columns, Columns, Rows], ..case });
}

#[test]
fn wide_tiles_take_narrow_operands() {
    let scaled = |a: [usize; 2], b: [usize; 2]| Case {
        narrow: Some(Narrow::Scaled([a.into(), b.into()])),
        orders: [Rows, Columns, Rows],
        ..Case::new(E4M3, [136, 400, 264])
    };
    force("hopper:m=128,n=256,down=2", scaled([136, 4], [4, 3]));
    force(
        "hopper:m=64,n=192,down=1,swap=1",
        Case { right: Some(E5M2), ..scaled([136, 4], [4, 3]) },
    );
    force("hopper:m=128,n=256,down=1", Case { has_epilogue: true, ..scaled([136, 1], [1, 264]) });
    force(
        "hopper:m=64,n=32,down=1,pieces=2",
        Case { k: 2000, m: 9, n: 32, ..scaled([9, 16], [16, 1]) },
    );
    for (plan, bits, group) in [
        ("hopper:m=128,n=128,down=2,swap=1,depth=2", 4, 32),
        ("hopper:m=64,n=80,down=1,swap=1,depth=4", 8, 96),
        ("hopper:m=256,n=16,down=1,swap=1,depth=2,pieces=2", 4, 64),
    ] {
        force(
            plan,
            Case {
                narrow: Some(Narrow::Quantized { bits, group }),
                ..Case::new(F16, [20, 960, 136])
            },
        );
    }
}

#[test]
fn clusters_share_the_tiles_of_groups() {
    let case = Case {
        groups: Some(&[70, 0, 3, 130]),
        batches: [&[], &[4]],
        ..Case::new(BF16, [210, 72, 136])
    };
    force("hopper:m=64,n=64,down=1,across=2", case.clone());
    force("hopper:m=64,n=32,down=2,across=2,swap=1", case);
}

#[test]
fn three_batch_axes_broadcast() {
    let batches = [&[2, 1, 2][..], &[1, 3, 1]];
    let case = Case { batches, has_epilogue: true, ..Case::new(F16, [24, 16, 40]) };
    force("hopper:m=64,n=32,down=1", Case { orders: [PaddedRows; 3], ..case });
}

#[test]
fn a_large_product_has_no_check_left() -> cubecl::Result<()> {
    let inspector = cubecl::Inspector::new("cuda:sm_90")?;
    let square = cubecl::TensorHandle::empty(inspector.client(), BF16, &[4096, 4096])?;
    cubecl::matmul::matmul(inspector.client(), &square, &square)?;
    let [kernel] = &inspector.kernels()[..] else { panic!("it is not one kernel") };
    assert!(kernel.source.contains("wgmma.mma_async") && !kernel.source.contains("panic"));
    Ok(())
}
