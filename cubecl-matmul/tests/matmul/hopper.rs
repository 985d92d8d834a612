//! The Hopper kernel's large tiles and clusters, which problems of a test's size are not offered.

use cubecl::DType::{BF16, F16, F32, I8, I32};
use cubecl::Feature;

use crate::case::Case;
use crate::case::Order::{Columns, PaddedColumns, PaddedRows, Rows};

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
        ("hopper:m=64,n=64,down=2,across=2,stages=2,band=256", [PaddedRows, Columns, Rows]),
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
    force("hopper:m=256,n=32,down=1", Case { tf32: true, ..Case::new(F32, [200, 40, 35]) });
    force("hopper:m=64,n=96,down=2", Case { output: I32, ..Case::new(I8, [72, 144, 104]) });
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
