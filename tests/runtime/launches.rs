use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use cubecl::prelude::*;
use cubecl::{BackendKind, Error, TensorHandle};

use crate::kernels::{add, added, fill, filled, increment};
use crate::{assert_error, everywhere};
use common::{each_device, on_devices};

#[cube(launch)]
fn positions(output: &mut [u32]) {
    if ABSOLUTE_POS < output.len() {
        output[ABSOLUTE_POS] += ABSOLUTE_POS as u32;
    }
}

#[cube(launch)]
fn double(values: &mut [Line<u32>]) {
    if ABSOLUTE_POS < values.len() {
        values[ABSOLUTE_POS] *= 2;
    }
}

#[cube(launch)]
fn through_shared(values: &mut [u32], #[comptime] len: usize) {
    let mut tile = SharedMemory::<u32>::new(len);
    tile[ABSOLUTE_POS] = values[ABSOLUTE_POS];
    sync_cube();
    values[ABSOLUTE_POS] = tile[ABSOLUTE_POS] + 1;
}

fn assert_each_unit_runs_once(
    client: &ComputeClient,
    grid: Grid,
    units: u32,
) -> cubecl::Result<()> {
    let mut output = client.zeros(units as usize)?;
    positions::launch(client, grid, &mut output)?;
    assert!(client.download(&output)?.into_iter().eq(0..units), "{grid:?}");
    Ok(())
}

#[test]
fn a_linear_grid_goes_past_the_limit_of_one_axis() {
    each_device(|client| {
        assert_each_unit_runs_once(client, Grid::linear(140_001).with_units_per_cube(2), 140_001)
    });
    on_devices(&["cpu:cubes=3,units=4"], |client| {
        (0..=108).try_for_each(|units| {
            assert_each_unit_runs_once(client, Grid::linear(units as usize), units)
        })?;
        assert_each_unit_runs_once(client, Grid::linear_cubes(10, CubeDim::new_2d(2, 2)), 40)?;
        assert_error(
            assert_each_unit_runs_once(client, Grid::linear(109), 109),
            &["108", "more work"],
        );
        Ok(())
    });
}

#[test]
fn seventy_thousand_cubes_run_or_name_the_limit() {
    each_device(|client| {
        for (axis, count) in
            [CubeCount::new_1d(70_000), CubeCount::new_2d(1, 70_000)].into_iter().enumerate()
        {
            let outcome =
                assert_each_unit_runs_once(client, Grid::new(count, CubeDim::new_1d(1)), 70_000);
            match client.info().limits.max_cube_count[axis] {
                70_000.. => outcome?,
                limit => assert_error(outcome, &["70000", &limit.to_string(), "Grid::linear"]),
            }
        }
        Ok(())
    });
}

#[test]
fn bad_launches_are_refused_and_the_client_goes_on() {
    everywhere(|client| {
        let (mut values, grid) = (client.upload(&[1u32; 12])?, Grid::linear(12));
        let limits = &client.info().limits;
        let huge = grid.with_cube_dim(CubeDim::new_3d(u32::MAX, u32::MAX, 2));
        assert_error(
            increment::launch(client, huge, &mut values),
            &[&limits.max_units_per_cube.to_string()],
        );
        assert_error(
            increment::launch(client, grid.with_units_per_cube(0), &mut values),
            &["grid"],
        );
        assert_error(
            increment::launch(client, Grid::linear(usize::MAX), &mut values),
            &["positions"],
        );
        assert_error(
            increment::launch(client, grid, values.slice_mut(4..13)),
            &["`values`", "4..13", "12"],
        );
        assert_error(double::launch(client, grid, values.lines_mut(8)), &["width 8", "length, 12"]);
        assert_error(double::launch(client, grid, values.lines_mut(0)), &["1 to 16"]);
        assert_error(double::launch(client, grid, values.lines_mut(17)), &["1 to 16"]);
        assert_error(
            double::launch(client, grid, values.slice_mut(2..10).lines_mut(4)),
            &["offset, 2"],
        );
        let sizes = ["4194304", &limits.max_shared_bytes.to_string()];
        assert_error(through_shared::launch(client, grid, &mut values, 1 << 20), &sizes);
        let elsewhere = cubecl_runtime::interop::reopen(client)?.zeros(12)?;
        assert_error(
            add::launch(client, grid, &elsewhere, &mut values, 1),
            &["`input`", "another device"],
        );

        increment::launch(client, Grid::linear(0), &mut values)?;
        increment::launch(
            client,
            Grid::new(CubeCount::new_2d(u32::MAX, 0), CubeDim::new_1d(1)),
            &mut values,
        )?;
        increment::launch(client, grid, values.slice_mut(12..))?;
        double::launch(client, grid, values.slice_mut(4..8).lines_mut(4))?;
        assert_eq!(client.download(&values)?, [1, 1, 1, 1, 2, 2, 2, 2, 1, 1, 1, 1]);
        Ok(())
    });
}

#[test]
fn a_writable_argument_may_share_storage_but_not_elements() {
    everywhere(|client| {
        let all = TensorHandle::upload(client, &[1u32, 2, 3, 4, 5, 6], &[6])?;
        let from_front = |start: usize| {
            let (input, mut output) = (all.slice(0, ..3)?, all.slice(0, start..start + 3)?);
            add::launch(client, Grid::linear(3), input.as_slice()?, output.as_slice_mut()?, 10)
        };
        assert_error(from_front(2), &["`output`", "overlaps `input`"]);
        from_front(3)?;
        let mut buffer = all.into_buffer::<u32>()?;
        let (front, back) = buffer.slice_mut(..).split_at_mut(1);
        fill::launch(client, Grid::linear(1), front, 0)?;
        increment::launch(client, Grid::linear(5), back)?;
        assert_eq!(client.download(&buffer)?, [0, 3, 4, 12, 13, 14]);
        Ok(())
    });
}

#[test]
fn a_cube_count_can_come_from_the_device() {
    everywhere(|client| {
        let mut counts = added(client, &client.upload(&[0, 1, 2, 0])?, 1)?;
        let (mut values, pair) = (client.zeros::<u32>(14)?, CubeDim::new_1d(2));
        let grid = Grid::indirect(counts.slice(1..), pair);
        let recording = client.record(|client| increment::launch(client, grid, &mut values))?;
        increment::launch(client, grid, &mut values)?;
        for x in [0, 1] {
            client.write(counts.slice_mut(1..2), &[x])?;
            recording.replay()?;
        }
        assert_eq!(client.download(&values)?, [2, 2, 2, 2, 2, 2, 1, 1, 1, 1, 1, 1, 0, 0]);

        // A kernel may overwrite its own count.
        increment::launch(client, grid, &mut counts)?;
        assert_eq!(client.download(&counts)?, [2, 2, 4, 2]);

        assert_error(
            increment::launch(client, Grid::indirect(&counts, pair), &mut values),
            &["three"],
        );
        drop((counts, recording));
        assert_error(increment::launch(client, grid, &mut values), &["dropped"]);
        Ok(())
    });
}

#[test]
fn a_cube_count_from_the_device_cannot_pass_the_limit_in_silence() {
    everywhere(|client| {
        let (count, mut values) = (client.upload(&[1, u32::MAX, 1])?, client.zeros::<u32>(1)?);
        let outcome =
            increment::launch(client, Grid::indirect(&count, CubeDim::new_1d(1)), &mut values);
        assert_error(outcome.and_then(|()| client.sync()), &["along y", "4294967295", "limit"]);
        Ok(())
    });
}

#[test]
fn a_missing_feature_is_refused_with_its_line() {
    #[cube(launch)]
    fn halve(values: &mut [f64]) {
        values[0] *= 0.5;
    }
    on_devices(&["cpu:webgpu"], |client| {
        let error = halve::launch(client, Grid::linear(1), &mut client.zeros(1)?).unwrap_err();
        assert!(matches!(error, Error::KernelRefused { file: file!(), .. }), "{error}");
        assert_error::<()>(Err(error), &["`halve`", "Float64"]);
        Ok(())
    });
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: all the work is the system allocator's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn a_warm_launch_allocates_nothing() {
    let check = |client: &ComputeClient| {
        let (input, mut output) = (filled(client, 8, 1)?, client.empty(8)?);
        let mut launch = || add::launch(client, Grid::linear(8), &input, &mut output, 1);
        launch()?;
        let before = ALLOCATIONS.get();
        (0..100).try_for_each(|_| launch())?;
        assert_eq!(ALLOCATIONS.get(), before);
        Ok(())
    };
    // An inspector has all of the runtime and no back end to speak of.
    let cpu = cubecl_cpu::open(&Default::default()).unwrap();
    check(cubecl_runtime::interop::inspector(cpu).client()).unwrap();
    each_device(
        |client| if client.info().backend == BackendKind::Cuda { check(client) } else { Ok(()) },
    );
}
