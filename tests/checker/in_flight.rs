//! Copies and products that run beside the units: missing waits and fences, and barriers that never
//! open.

use cubecl::CheckKind::{DataRace, Deadlock, MissingFence, MissingWait, UninitializedRead};
use cubecl::barrier::{Barrier, Barriers, Ring};
use cubecl::mma::{Fragment, Left};
use cubecl::prelude::*;
use cubecl::schedule::{cluster_rank, sync_cluster, wait_for_previous_launch};
use cubecl::tile::{Tile, Tiles, commit_copies, copy_async, wait_copies};
use cubecl::tma::{self, TensorMap};
use cubecl::wgmma::{self, Accumulator};
use cubecl::{CheckKind, Result};

use crate::pair::{Expect, expect, grid, with_output};

fn on_hopper(kind: CheckKind) -> Expect {
    expect(kind).device("cpu-check:hopper")
}

#[cube]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Omit {
    Nothing,
    Wait,
    SecondWait,
    Sync,
    Fence,
    Bytes,
}

impl Omit {
    fn unless(self, mended: bool) -> Self {
        if mended { Self::Nothing } else { self }
    }
}

#[cube(launch)]
fn copy_lines(input: &[Line<u32>], output: &mut [Line<u32>], #[comptime] omit: Omit) {
    let (mut lines, unit) = (SharedMemory::<u32>::new_lined(32, 1), UNIT_POS as usize);
    copy_async(&mut lines[unit], input, unit, 1); //~ write
    commit_copies();
    wait_copies(if omit == Omit::Wait { 1 } else { 0 });
    if omit != Omit::Sync {
        sync_cube();
    }
    output[unit] = lines[31 - unit]; //~ read
}

fn run_copy(client: &ComputeClient, omit: Omit) -> Result<Vec<u32>> {
    let (input, mut output) = (client.upload(&Vec::from_iter(0..32u32))?, client.zeros(32)?);
    copy_lines::launch(client, grid(1, 32), input.lines(1), output.lines_mut(1), omit)?;
    client.download(&output)
}

#[test]
fn a_copied_line_needs_a_wait_and_then_a_barrier() {
    for (kind, omit) in [(MissingWait, Omit::Wait), (DataRace, Omit::Sync)] {
        (on_hopper(kind).on("lines", 31).by(0, 31).by(0, 0))
            .check(|client, mended| run_copy(client, omit.unless(mended)), (0..32).rev());
    }
}

#[test]
fn without_the_checker_a_missing_wait_gives_stale_values() {
    assert_eq!(run_copy(&cubecl::client("cpu:ampere").unwrap(), Omit::Wait), Ok(vec![0; 32]));
}

/// Unit 0 loads a tile, unit 32 doubles its first element, and unit 0 stores it.
#[cube(launch)]
fn double_corner(input: &TensorMap<u32>, output: &mut TensorMap<u32>, #[comptime] omit: Omit) {
    let (tile, landed) = (input.tiles(1, 8, 4).get(0), Barrier::new(1));
    if UNIT_POS == 0 {
        landed.arrive_expecting(if omit == Omit::Bytes { 256 } else { tile.bytes() });
        input.load(tile, [0, 0], landed); //~ write
        if omit != Omit::Wait {
            landed.wait(0); //~ wait
        }
    }
    if omit != Omit::Sync {
        sync_cube(); //~ wait
    }
    if UNIT_POS == 32 {
        tile.set(0, 0, 2 * tile.get(0, 0)); //~ read, write
        if omit != Omit::Fence {
            tma::fence();
        }
    }
    sync_cube();
    if UNIT_POS == 0 {
        output.store(tile, [0, 0]); //~ read
        tma::commit_stores();
        if omit != Omit::SecondWait {
            tma::wait_stores(0);
        }
    }
}

fn check_corner(expected: Expect, omit: Omit) -> String {
    let run = |client: &ComputeClient, mended| {
        let input = TensorHandle::from(client.upload(&[3u32; 32])?).reshape(&[8, 4])?;
        let mut output = TensorHandle::from(client.empty::<u32>(32)?).reshape(&[8, 4])?;
        double_corner::launch(client, grid(1, 64), &input, &mut output, omit.unless(mended))?;
        client.download(output.as_slice::<u32>()?)
    };
    let report = expected.check(run, [6].into_iter().chain([3; 31]));
    report.map(|report| report.note).unwrap_or_default()
}

#[test]
fn a_loaded_tile_is_read_only_by_those_who_know_of_its_phase() {
    check_corner(on_hopper(MissingWait).on("tile", 0).by(0, 0).by(0, 32), Omit::Wait);
    check_corner(on_hopper(DataRace).on("tile", 0).by(0, 0).by(0, 32), Omit::Sync);
}

#[test]
fn a_stored_tile_needs_a_fence_before_and_a_wait_after() {
    check_corner(on_hopper(MissingFence).on("tile", 0).by(0, 32).by(0, 0), Omit::Fence);
    check_corner(on_hopper(MissingWait).on("tile", 0).by(0, 0), Omit::SecondWait);
}

#[test]
fn a_barrier_that_expects_too_many_bytes_is_a_deadlock() {
    let note = check_corner(on_hopper(Deadlock).on("landed", 0).by(0, 0).by(0, 1), Omit::Bytes);
    assert!(
        note.is_empty() || note.contains("phase 0 expects 128 bytes that nothing loads"),
        "{note}"
    );
}

#[cube(launch)]
fn too_few_arrive(output: &mut [u32], #[comptime] mended: bool) {
    let barrier = Barrier::new(if mended { 32 } else { 33 });
    barrier.arrive();
    barrier.wait(0); //~ wait
    output[UNIT_POS as usize] = 1;
}

#[test]
fn a_barrier_that_lacks_an_arrival_is_a_deadlock_with_or_without_the_checker() {
    for device in ["cpu-check:ampere", "cpu:ampere"] {
        (expect(Deadlock).device(device).on("barrier", 0).by(0, 0))
            .check(with_output!(too_few_arrive, grid(1, 32), 32), [1; 32]);
    }
}

#[cube]
struct Pipeline {
    keys: Tiles<f32>,
    ring: Ring,
}

/// Each case misuses one handle.
#[cube(launch)]
fn misuse(output: &mut [f32], #[comptime] case: usize) {
    let pipeline = Pipeline { keys: Tiles::<f32>::new(2, 8, 8), ring: Ring::new(2, 4) };
    let (ready, scores) = (Barriers::new(3, 1), [Accumulator::<f32>::new(16)]);
    let alias = ready.get(2);
    match case {
        0 => output[0] = pipeline.keys.get(1).get(0, 0),
        1 => pipeline.ring.wait(),
        2 => alias.wait(0),
        3 => output[0] = scores[0].fragment(0).values[0],
        _ => output[0] = Tile::<f32>::new(8, 8).get(0, 0),
    }
}

#[test]
fn reports_name_a_handle_after_the_first_variable_that_holds_it() -> Result<()> {
    let client = cubecl::client("cpu-check:hopper")?;
    let expected = [
        (UninitializedRead, "`pipeline.keys[64]`"),
        (Deadlock, "`pipeline.ring.full[0]`"),
        (Deadlock, "`ready[2]`"),
        (UninitializedRead, "`scores[0][0]`"),
        (UninitializedRead, "`<tiles>[0]`"),
    ];
    for (case, (kind, place)) in expected.into_iter().enumerate() {
        misuse::launch(&client, grid(1, 128), &mut client.zeros(1)?, case)?;
        let report = client.sync().unwrap_err().to_string();
        assert!(report.contains(&format!("{kind} in kernel `misuse` on {place}")), "{report}");
    }
    Ok(())
}

/// Two warpgroups multiply a tile of ones, which the first then clears.
#[cube(launch)]
fn multiply_ones(output: &mut [f32], #[comptime] omit: Omit) {
    let tile = Tile::<f16>::new(64, 16);
    for at in (UNIT_POS as usize..64 * 16).step_by(256) {
        tile.set(at / 16, at % 16, f16::ONE); //~ write
    }
    if omit != Omit::Fence {
        tma::fence();
    }
    sync_cube();
    let mut sums = Accumulator::<f32>::new(64);
    sums.multiply(tile, tile.transposed(), false); //~ read, write
    if omit != Omit::Wait && omit != Omit::SecondWait {
        wgmma::wait(0);
    }
    if omit != Omit::Sync {
        sync_cube();
    }
    if UNIT_POS == 0 && omit != Omit::SecondWait {
        tile.set(0, 0, f16::ZERO); //~ write
    }
    output[UNIT_POS as usize] = sums.fragment(0).values[0]; //~ read
}

#[test]
fn a_product_needs_a_fence_before_and_a_wait_after() {
    for (expected, omit) in [
        (on_hopper(MissingFence).on("tile", 0).by(0, 0).by(0, 0), Omit::Fence),
        (on_hopper(MissingWait).on("tile", 0).by(0, 224).by(0, 0), Omit::Wait),
        (on_hopper(DataRace).on("tile", 0).by(0, 32).by(0, 0), Omit::Sync),
        (on_hopper(MissingWait).on("sums", 0).by(0, 0).by(0, 0), Omit::SecondWait),
    ] {
        let run = |client: &ComputeClient, mended| {
            let mut output = client.zeros::<f32>(256)?;
            multiply_ones::launch(client, grid(1, 256), &mut output, omit.unless(mended))?;
            client.download(&output)
        };
        expected.check(run, [16.0; 256]);
    }
}

#[cube(launch)]
fn two_products(output: &mut [f32], #[comptime] mended: bool) {
    let ones = Tile::<f16>::new(32, 16);
    for at in (UNIT_POS as usize..32 * 16).step_by(128) {
        ones.set(at / 16, at % 16, f16::ONE);
    }
    tma::fence();
    sync_cube();
    let left = [Left::from_fragment(Fragment::new(f16::ONE)); 2];
    let (mut first, mut second) = (Accumulator::<f32>::new(16), Accumulator::<f32>::new(16));
    first.multiply_registers(left, ones, false); //~ write
    second.multiply_registers(left, ones, false);
    wgmma::wait(if mended { 1 } else { 2 });
    output[UNIT_POS as usize] = first.fragment(0).values[0]; //~ read
    wgmma::wait(0);
}

#[test]
fn an_array_of_operands_counts_as_one_product() {
    (on_hopper(MissingWait).on("first", 0).by(0, 0).by(0, 0))
        .check(with_output!(two_products, grid(1, 128), 128), [32.0; 128]);
}

#[cube(launch)]
fn signal_neighbour(output: &mut [u32], #[comptime] mended: bool) {
    let barrier = Barrier::new(1);
    barrier.arrive_in(1 - cluster_rank()); //~ atomic access
    if mended {
        sync_cluster();
    }
    output[CUBE_POS] = 1;
}

#[test]
fn a_cube_must_outlive_the_arrivals_at_its_barriers() {
    (on_hopper(MissingWait).on("barrier", 0).by(1, 0))
        .check(with_output!(signal_neighbour, grid(2, 1).with_cluster_size(2), 2), [1; 2]);
}

#[cube(launch)]
fn start_early(output: &mut [u32], #[comptime] mended: bool) {
    if mended {
        wait_for_previous_launch();
    }
    output[0] = 1; //~ write
    wait_for_previous_launch();
}

#[test]
fn a_dependent_launch_waits_before_it_touches_a_buffer() {
    (on_hopper(MissingWait).on("output", 0).by(0, 0))
        .check(with_output!(start_early, grid(1, 1).with_dependent_launch(), 1), [1]);
}
