use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cubecl::{
    Autotune, Buffer, ComputeClient, DType, DiskCache, Error, Grid, Result, TensorHandle,
};

use crate::assert_error;
use crate::kernels::{add, fill, increment, looked_up, slow_copy};
use common::{each_private_device, on_devices};

type Output = Buffer<u32>;

/// Runs `test` on devices that have tuned nothing.
fn each_untuned_device(mut test: impl FnMut(&ComputeClient) -> Result<()>) {
    each_private_device(|client| {
        client.set_disk_cache(DiskCache::off());
        test(client)
    });
}

/// A copy that is slower than any other by far, however loaded the machine is.
fn slow(input: &Buffer<u32>) -> impl Fn(&ComputeClient, &mut Output) -> Result<()> {
    move |client, output| {
        slow_copy::launch(client, Grid::linear(input.len()), input, &mut *output, 10, 0)?;
        // A device's clock counts the pause only if work is queued on both sides of it.
        client.flush().map(|()| std::thread::sleep(std::time::Duration::from_millis(60)))?;
        plus(input, 0)(client, output)
    }
}

fn plus(input: &Buffer<u32>, amount: u32) -> impl Fn(&ComputeClient, &mut Output) -> Result<()> {
    move |client, output| add::launch(client, Grid::linear(input.len()), input, output, amount)
}

#[test]
fn candidates_that_fail_or_disagree_are_not_chosen() {
    each_untuned_device(|client| {
        // The output is right already, so doing nothing would look right too.
        let (input, mut output) = (client.upload(&[1, 2, 3])?, client.upload(&[1, 2, 3])?);
        let tune = Autotune::new("copy", (), slow(&input))
            .candidate("too large", |client, _| client.empty::<u8>(1 << 50).map(drop))
            .candidate("wrong", plus(&input, 1))
            .candidate("idle", |_, _| Ok(()))
            .candidate("panicking", |client, output| {
                plus(&input, 0)(client, output).and(looked_up(client, 3).map(drop))
            });
        assert_eq!(tune.run(client, &mut output)?, "reference");
        let tune = tune.candidate("right", plus(&input, 0));
        let assert_runs = |client: &ComputeClient, output: &mut Output, name| {
            tune.run(client, output).map(|chosen| assert_eq!(chosen, name))
        };
        client.record(|client| assert_runs(client, &mut output, "reference"))?;
        assert_runs(client, &mut output, "right")?;
        client.record(|client| assert_runs(client, &mut output, "right"))?;
        assert_eq!([client.download(&input)?, client.download(&output)?], [[1, 2, 3]; 2]);
        Ok(())
    });
}

#[test]
fn without_room_to_tune_the_reference_runs_and_tuning_waits() {
    each_untuned_device(|client| {
        let (input, mut output) = (client.upload(&[1, 2, 3])?, client.zeros(3)?);
        let tune = Autotune::new("copy", (), slow(&input)).candidate("quick", plus(&input, 0));
        client.set_memory_budget(Some(client.memory_usage().used_bytes))?;
        assert_eq!(tune.run(client, &mut output)?, "reference");
        assert_eq!(client.download(&output)?, [1, 2, 3]);
        client.set_memory_budget(None)?;
        assert_eq!(tune.run(client, &mut output)?, "quick");
        Ok(())
    });
}

#[test]
fn a_winner_that_declines_gives_way() {
    each_untuned_device(|client| {
        for (width, winner) in [(8, "by fours"), (7, "reference")] {
            let (input, mut output) = (client.upload(&vec![5; width])?, client.zeros(width)?);
            let tune = Autotune::new("copy", width.next_power_of_two(), slow(&input));
            let tune = tune.candidate("by fours", |client, output| match width % 4 {
                0 => plus(&input, 0)(client, output),
                _ => Err(Error::invalid_argument("width", "not a multiple of 4")),
            });
            assert_eq!(tune.run(client, &mut output)?, winner);
            assert_eq!(client.download(&output)?, vec![5; width]);
        }
        Ok(())
    });
}

#[test]
fn an_operation_in_place_takes_effect_once() {
    each_untuned_device(|client| {
        let once = |client: &ComputeClient, values: &mut Output| {
            increment::launch(client, Grid::linear(2), values)
        };
        let tune = Autotune::new("increment", (), once)
            .candidate("same", once)
            .candidate("right only on zeros", |client, values| {
                fill::launch(client, Grid::linear(2), values, 1)
            });
        let mut values = client.upload(&[4, 9])?;
        tune.run(client, &mut values)?;
        client.record(|client| tune.run(client, &mut values).map(drop))?.replay()?;
        assert_eq!(client.download(&values)?, [6, 11]);
        Ok(())
    });
}

#[test]
fn eight_threads_tune_operations_that_call_each_other() {
    fn tuned(
        client: &ComputeClient,
        name: &str,
        depth: u32,
        input: &Buffer<u32>,
        output: &mut Output,
    ) -> Result<()> {
        let other = if name == "ping" { "pong" } else { "ping" };
        let nested = |client: &ComputeClient, output: &mut Output| match depth {
            0 => plus(input, 1)(client, output),
            _ => tuned(client, other, depth - 1, input, output),
        };
        Autotune::new(name, (), plus(input, 1))
            .candidate("nested", nested)
            .run(client, output)
            .map(drop)
    }
    each_untuned_device(|client| {
        let work = |thread: u32| {
            let (input, mut output) = (client.upload(&[thread; 4])?, client.zeros(4)?);
            tuned(client, ["ping", "pong"][thread as usize % 2], 2, &input, &mut output)?;
            client.download(&output).map(|output| assert_eq!(output, [thread + 1; 4]))
        };
        std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..8).map(|thread| scope.spawn(move || work(thread))));
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    });
}

#[test]
fn the_ranking_is_remembered_on_disk_for_its_device_and_key() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let runs = |device: &str, key: u32| -> Result<usize> {
        let client = cubecl_runtime::interop::reopen(&cubecl::client(device)?)?;
        client.set_disk_cache(DiskCache::at(folder.path()));
        let (input, runs) = (client.upload(&[1])?, AtomicUsize::new(0));
        let tune =
            Autotune::new("copy", key, slow(&input)).candidate("counted", |client, output| {
                runs.fetch_add(1, Relaxed);
                plus(&input, 0)(client, output)
            });
        assert_eq!(tune.run(&client, &mut client.zeros(1)?)?, "counted");
        Ok(runs.load(Relaxed))
    };
    // A remembered candidate runs twice to be checked, and once for the caller.
    let tuned = [runs("cpu", 1)?, runs("cpu", 1)?, runs("cpu", 2)?, runs("cpu:hopper", 1)?]
        .map(|runs| runs > 3);
    assert_eq!(tuned, [true, false, true, true]);
    Ok(())
}

#[test]
fn floats_agree_within_the_tolerance() {
    on_devices(&["cpu:units=999"], |client| {
        client.set_disk_cache(DiskCache::off());
        let writes = |values: [f32; 4], delay| {
            move |client: &ComputeClient, (tensor, _): &mut (TensorHandle, Output)| {
                std::thread::sleep(std::time::Duration::from_millis(delay));
                client.write(tensor.as_slice_mut()?, &values)
            }
        };
        let mut outputs = (TensorHandle::zeros(client, DType::F32, &[2, 2])?, client.zeros(1)?);
        for (key, (values, tolerance, agrees)) in [
            ([100.01, 0.01, -f32::NAN, f32::INFINITY], None, true),
            ([101.0, 0.0, f32::NAN, f32::INFINITY], None, false),
            ([101.0, 0.0, f32::NAN, f32::INFINITY], Some(0.01), true),
            ([100.0, 0.0, 0.0, f32::INFINITY], None, false),
            ([100.0, 0.0, f32::NAN, f32::MAX], None, false),
        ]
        .into_iter()
        .enumerate()
        {
            let mut tune =
                Autotune::new("write", key, writes([100.0, 0.0, f32::NAN, f32::INFINITY], 60));
            if let Some(tolerance) = tolerance {
                tune = tune.tolerance(tolerance);
            }
            assert_eq!(
                tune.candidate("fast", writes(values, 0)).run(client, &mut outputs)? == "fast",
                agrees,
                "{values:?}"
            );
        }
        Ok(())
    });
}

#[test]
fn a_failing_reference_is_the_error_and_a_pending_panic_stays() {
    each_untuned_device(|client| {
        let (input, mut output) = (client.upload(&[1])?, client.zeros(1)?);
        let broken = Autotune::new("broken", (), |client, _| looked_up(client, 3).map(drop));
        assert_error(
            broken.candidate("other", plus(&input, 0)).run(client, &mut output),
            &["panicked"],
        );
        client.sync()?;
        let _spoiled = looked_up(client, 55)?;
        Autotune::new("copy", (), plus(&input, 0)).run(client, &mut output)?;
        assert_error(client.sync(), &["55"]);
        Ok(())
    });
}

#[test]
fn a_remembered_candidate_that_has_become_wrong_is_dropped() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    for (error, winner) in [(0, "edited"), (1, "reference")] {
        let client = cubecl_runtime::interop::reopen(&cubecl::client("cpu")?)?;
        client.set_disk_cache(DiskCache::at(folder.path()));
        let (input, mut output) = (client.upload(&[1])?, client.zeros(1)?);
        let tune = Autotune::new("copy", (), slow(&input)).candidate("edited", plus(&input, error));
        client
            .record(|client| tune.run(client, &mut output).map(|it| assert_eq!(it, "reference")))?;
        assert_eq!(tune.run(&client, &mut output)?, winner);
        assert_eq!(client.download(&output)?, [1]);
    }
    Ok(())
}

#[test]
fn a_tuned_operation_replaces_a_spoiled_output() {
    each_untuned_device(|client| {
        let (input, mut output) = (client.upload(&[1])?, looked_up(client, 3)?);
        assert_error(client.sync(), &["panicked"]);
        let tune = Autotune::new("copy", (), plus(&input, 0)).candidate("same", plus(&input, 0));
        tune.run(client, &mut output)?;
        assert_eq!(client.download(&output)?, [1]);
        Ok(())
    });
}
