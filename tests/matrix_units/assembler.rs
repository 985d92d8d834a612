//! Kernels that NVIDIA's assembler gets wrong or makes slow, and the reports that tell of it.

use cubecl::barrier::Barrier;
use cubecl::mma::{Fragment, Left};
use cubecl::prelude::*;
use cubecl::tile::Tile;
use cubecl::wgmma::{self, Accumulator};
use cubecl::{Error, Feature, Inspector, KernelReport, Result};

use crate::{each_device_with, one_cube};
use common::note;

#[cube]
fn ones() -> Tile<bf16> {
    let ones = Tile::<bf16>::new(64, 64);
    for column in 0..32 {
        ones.set(UNIT_POS as usize / 2, UNIT_POS as usize % 2 * 32 + column, bf16::ONE);
    }
    cubecl::tma::fence();
    sync_cube();
    ones
}

/// Before 13.1, the assembler would give the registers of `held` to `next`.
#[cube(launch)]
fn multiply_twice(out: &mut [f32], turns: u32) {
    let (ones, plane) = (ones(), wgmma::plane());
    let held: [Left<bf16>; 4] =
        core::array::from_fn(|at| Left::load(ones.block(plane, at, 16, 16)));
    let (mut first, mut second) = (Accumulator::<f32>::new(64), Accumulator::<f32>::new(64));
    for turn in 0..turns {
        first.multiply_registers(held, ones, false);
        wgmma::wait(0);
        let mut values: [Fragment<f32>; 4] = core::array::from_fn(|at| first.fragment(at));
        if turn == 100 {
            values = values.map(|it| it.map(|it, row, column| select(row < column, it, 0.0)));
        }
        let next = values.map(|it| Left::from_fragment(it.cast::<bf16>()));
        second.multiply_registers(next, ones, turn > 0);
        wgmma::wait(0);
    }
    out[UNIT_POS as usize] = second.fragment(0).values[0];
}

#[test]
fn an_operand_from_before_a_loop_keeps_its_value() {
    each_device_with(Feature::Wgmma, |client| {
        for turns in [1, 2, 8] {
            let mut out = client.zeros(128)?;
            multiply_twice::launch(client, one_cube(128), &mut out, turns)?;
            assert_eq!(client.download(&out)?, [4096.0 * turns as f32; 128]);
        }
        Ok(())
    });
}

/// Checks, and waits at a barrier in a branch, while a product runs.
#[cube(launch)]
fn check_while_multiplying(scales: &[f32], out: &mut [f32], turns: u32) {
    let (ones, barrier) = (ones(), Barrier::new(128));
    let (mut sums, mut total) = (Accumulator::<f32>::new(64), 0.0);
    for turn in 0..turns {
        sums.multiply(ones, ones, false);
        total += plane_sum(scales[(turn * UNIT_POS) as usize]);
        if turn == 1 {
            barrier.arrive();
            barrier.wait(0);
        }
        wgmma::wait(0);
        total += sums.fragment(0).values[0];
    }
    out[UNIT_POS as usize] = total;
}

#[test]
fn a_panic_while_a_product_runs_is_reported() {
    each_device_with(Feature::Wgmma, |client| {
        let (scales, mut out) = (client.upload(&[1.0; 255])?, client.zeros(128)?);
        check_while_multiplying::launch(client, one_cube(128), &scales, &mut out, 3)?;
        assert_eq!(client.download(&out)?, [3.0 * (32.0 + 64.0); 128]);
        check_while_multiplying::launch(client, one_cube(128), &scales, &mut out, 9)?;
        let error = client.sync().unwrap_err();
        assert!(
            matches!(&error, Error::KernelPanic(at) if at.message.contains("len is 255")),
            "{error}"
        );
        Ok(())
    });
}

/// The report on the one kernel that is launched, or `None` if there is no NVRTC.
fn report(launch: impl FnOnce(&ComputeClient) -> Result<()>) -> Option<KernelReport> {
    report_for("cuda:sm_90", launch)
}

/// As [`report`], for any target.
pub fn report_for(
    target: &str,
    launch: impl FnOnce(&ComputeClient) -> Result<()>,
) -> Option<KernelReport> {
    let reports = Inspector::new(target).and_then(|inspector| {
        launch(inspector.client()).unwrap();
        inspector.reports()
    });
    match reports {
        Err(error @ (Error::Unavailable { .. } | Error::UnknownDevice { .. })) => {
            note(format_args!("a kernel's report was not tested: {error}"));
            None
        }
        reports => reports.unwrap().pop(),
    }
}

#[test]
fn checks_do_not_serialise_products() {
    let Some(report) = report(|client| {
        check_while_multiplying::launch(
            client,
            one_cube(128),
            &client.empty(1)?,
            &mut client.empty(1)?,
            1,
        )
    }) else {
        return;
    };
    assert!(report.warnings.is_empty() && !report.serializes_products, "{report}");
    let lines = Vec::from_iter(include_str!("assembler.rs").lines());
    let checked = Vec::from_iter(report.checks.iter().map(|it| lines[it.line as usize - 1].trim()));
    assert!(
        checked.contains(&"total += plane_sum(scales[(turn * UNIT_POS) as usize]);"),
        "{report}"
    );
}

#[cube(launch)]
fn keep_many(values: &mut [f32], #[comptime] count: usize) {
    let mut kept = Array::<f32>::new(count);
    #[unroll]
    for at in 0..count {
        kept[at] = *values.get(at * CUBE_DIM as usize + ABSOLUTE_POS).unwrap_or(&0.0);
    }
    sync_storage();
    #[unroll]
    for at in 0..count {
        if let Some(value) = values.get_mut(at * CUBE_DIM as usize + ABSOLUTE_POS) {
            *value = kept[count - 1 - at];
        }
    }
}

#[test]
fn a_kernel_can_trade_registers_for_resident_cubes() {
    let with = |grid| report(|client| keep_many::launch(client, grid, &mut client.empty(1)?, 64));
    let (Some(free), Some(asked)) =
        (with(one_cube(256)), with(one_cube(256).with_resident_cubes(8)))
    else {
        return;
    };
    assert!(free.registers > Some(64) && free.resident_cubes < Some(4), "{free}");
    assert_eq!((free.spilled_bytes, &*free.warnings, &*free.checks), (Some(0), &[][..], &[][..]));
    assert_eq!((asked.registers, asked.resident_cubes), (Some(32), Some(8)));
    assert!(asked.spilled_bytes > Some(0) && asked.to_string().contains("spills"), "{asked}");
}

/// Reads the sums while a product may still be running.
#[cube(launch)]
fn wait_sometimes(out: &mut [f32], turns: u32) {
    let (ones, mut sums) = (ones(), Accumulator::<f32>::new(64));
    for turn in 0..turns {
        sums.multiply(ones, ones, false);
        if turn < 100 {
            wgmma::wait(0);
        }
        out[UNIT_POS as usize] += sums.fragment(0).values[0];
    }
}

#[test]
fn what_the_assembler_does_to_products_is_told_in_plain_words() {
    if let Some(report) =
        report(|it| wait_sometimes::launch(it, one_cube(128), &mut it.empty(1)?, 1))
    {
        assert!(report.warnings.iter().any(|warning| warning.contains("product")), "{report}");
    }
}
