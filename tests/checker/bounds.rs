//! Faults that are kernel panics on `cpu-check` and go unseen on a GPU.

use cubecl::prelude::*;
use cubecl::{Error, Result};

use crate::pair::{assert_marked, grid, run_for_sanitizer};

#[track_caller]
fn check(
    device: &str,
    run: impl Fn(&ComputeClient, bool) -> Result<Vec<u32>>,
    (cube, unit, message): (u32, u32, &str),
    mended_result: impl IntoIterator<Item = u32>,
) {
    if run_for_sanitizer(&run) {
        return;
    }
    let client = cubecl::client(device).unwrap();
    let outcome = run(&client, false);
    let Err(Error::KernelPanic(panic)) = outcome else { panic!("no kernel panic: {outcome:?}") };
    assert_eq!((panic.cube[0], panic.unit), (cube, unit), "{panic}");
    assert!(panic.message.contains(message), "{panic}");
    assert_marked(panic.file, panic.line, "panic");
    assert_eq!(run(&client, true), Ok(Vec::from_iter(mended_result)));
}

/// As `with_output!`, through `launch_unchecked`.
macro_rules! unchecked {
    ($kernel:ident, $grid:expr, $len:expr) => {
        |client: &ComputeClient, mended: bool| {
            let mut output = client.zeros($len)?;
            // SAFETY: `cpu-check` and compute-sanitizer stop each access out of bounds.
            unsafe { $kernel::launch_unchecked(client, $grid, &mut output, mended)? };
            client.download(&output)
        }
    };
}

#[cube(launch_unchecked)]
fn write_past_end(output: &mut [u32], #[comptime] mended: bool) {
    if !mended || ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] = 1; //~ panic
    }
}

#[test]
fn a_write_past_a_buffer() {
    let run = unchecked!(write_past_end, grid(2, 256), 320);
    check("cpu-check", run, (1, 64, "the len is 320 but the index is 320"), [1; 320]);
}

#[cube(launch_unchecked)]
fn read_before_start(output: &mut [u32], #[comptime] mended: bool) {
    let before = if mended { ABSOLUTE_POS.max(1) - 1 } else { ABSOLUTE_POS.wrapping_sub(1) };
    output[32 + ABSOLUTE_POS] = output[before] + 1; //~ panic
}

#[test]
fn a_read_before_a_buffer() {
    let run = unchecked!(read_before_start, grid(1, 32), 64);
    check("cpu-check", run, (0, 0, "the len is 64"), [[0; 32], [1; 32]].concat());
}

#[cube(launch_unchecked)]
fn small_tile(output: &mut [u32], #[comptime] mended: bool) {
    let mut tile = SharedMemory::<u32>::new(comptime!(if mended { 1024 } else { 64 }));
    tile[UNIT_POS as usize] = UNIT_POS; //~ panic
    sync_cube();
    output[ABSOLUTE_POS] = tile[UNIT_POS as usize ^ 1];
}

#[test]
fn shared_memory_smaller_than_the_cube() {
    let run = unchecked!(small_tile, grid(1, 1024), 1024);
    check("cpu-check", run, (0, 64, "the len is 64"), (0..1024).map(|n| n ^ 1));
}

#[cube(launch_unchecked)]
fn past_the_row(output: &mut [u32], #[comptime] mended: bool) {
    let row = &mut output[CUBE_POS * 10..][..10];
    if UNIT_POS < 10 + !mended as u32 {
        row[UNIT_POS as usize] = 1; //~ panic
    }
}

#[test]
fn past_a_slice_but_within_its_buffer() {
    check(
        "cpu-check",
        unchecked!(past_the_row, grid(2, 16), 20),
        (0, 10, "the len is 10"),
        [1; 20],
    );
}

#[cube(launch_unchecked)]
fn scale_index(output: &mut [u32], #[comptime] mended: bool) {
    let (rows, pitch) = (ABSOLUTE_POS << 14, output.len() << 14);
    let index = if mended { ABSOLUTE_POS } else { (rows * pitch / pitch) >> 14 }; //~ panic
    output[index] = 1;
}

#[test]
fn a_32_bit_usize_overflows() {
    let run = unchecked!(scale_index, grid(1, 8), 8);
    assert_eq!(run(&cubecl::client("cpu-check").unwrap(), false), Ok(vec![1; 8]));
    check("cpu-check:webgpu", run, (0, 2, "overflow"), [1; 8]);
}
