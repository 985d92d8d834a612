//! What is refused, and how it is said.

use common::cases::assert_refused;
use cubecl::tiles::{Axis, Cut, TileOrder, Tiling};
use cubecl::{DType, Error, Result, TensorHandle};

const TILING: Tiling = Tiling { m: 64, n: 32, down: 2, across: 1 };

#[test]
fn unfit_shapes_and_tilings_are_shown() {
    assert_refused(TileOrder::new(TILING, &[5]), &["[5]", "two axes"]);
    for tiling in [Tiling::new(0, 8), Tiling { across: 0, ..TILING }] {
        assert_refused(
            TileOrder::new(tiling, &[5, 6]),
            &["[5, 6]", &format!("{tiling:?}"), "empty"],
        );
    }
    for shape in [[1, 1 << 29, 1], [1, 1, usize::MAX], [1 << 29, 1, 1], [1, 1 << 21, 1 << 20]] {
        assert!(!TileOrder::fits(TILING, shape));
        assert_refused(TileOrder::new(TILING, &shape), &[&format!("{shape:?}"), "2^29"]);
    }
    assert!(TileOrder::fits(TILING, [1, (1 << 29) - 1, 32]));
}

#[test]
fn unfit_groups_are_shown() {
    common::each_device(|client| {
        let grouped =
            |sizes: &TensorHandle, axis| TileOrder::grouped(client, TILING, [9, 7], (sizes, axis));
        for (dtype, shape) in [(DType::F32, &[2][..]), (DType::I32, &[2, 1]), (DType::I32, &[])] {
            let sizes = TensorHandle::zeros(client, dtype, shape)?;
            assert_refused(grouped(&sizes, Axis::Rows), &[&format!("{dtype} {shape:?}")]);
        }
        for (sizes, axis, cause) in [
            ([5, 5], Axis::Rows, "add up to 10, and there are only 9"),
            ([4, 4], Axis::Columns, "add up to 8, and there are only 7"),
            ([3, -2], Axis::Rows, "group 1 has the size -2"),
        ] {
            grouped(&TensorHandle::upload(client, &sizes, &[2])?, axis)?;
            let Err(error @ Error::KernelPanic(_)) = client.sync() else { panic!("{sizes:?} fit") };
            assert!(error.to_string().contains(cause), "{error}");
        }
        Result::Ok(())
    });
}

#[test]
#[should_panic = "does not suit"]
fn a_cut_is_for_its_own_number_of_tiles() {
    TileOrder::new(TILING, &[128, 96]).unwrap().schedule(64, Cut::new(5, 64, 4, 2, 0), 32);
}

#[test]
#[should_panic = "does not suit"]
fn groups_cannot_be_cut() {
    let client = &cubecl::client("cpu").unwrap();
    let sizes = TensorHandle::upload(client, &[1], &[1]).unwrap();
    let order = TileOrder::grouped(client, TILING, [1, 1], (&sizes, Axis::Rows)).unwrap();
    order.schedule(64, Cut::new(order.count(), 64, 4, 2, 0), 32);
}
