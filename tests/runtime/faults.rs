use std::sync::{Arc, Mutex};

use cubecl::Error;
use cubecl::prelude::*;

use crate::kernels::{added, fill, filled, increment, looked_up};
use crate::transfers::block_on;
use crate::{assert_error, each_mock, everywhere, in_child};

#[test]
fn the_first_panic_is_reported_once_with_its_place() {
    everywhere(|client| {
        let _outputs = [looked_up(client, 1)?, looked_up(client, 77)?, looked_up(client, 88)?];
        let Err(Error::KernelPanic(panic)) = client.sync() else { panic!("no kernel panic") };
        assert_eq!((&*panic.kernel, panic.cube, panic.unit), ("gather", [0; 3], 0));
        assert!(panic.file.ends_with("kernels.rs") && panic.message.contains("77"), "{panic}");
        let line = include_str!("kernels.rs").lines().nth(panic.line as usize - 1).unwrap();
        assert!(line.contains("input[indices["), "{line}");
        client.sync()?;
        assert_eq!(client.download(&looked_up(client, 2)?)?, [30]);
        Ok(())
    });
}

#[test]
fn what_was_written_between_a_panic_and_its_report_stays_spoiled() {
    everywhere(|client| {
        let before = filled(client, 1, 1)?;
        let mut faulty = looked_up(client, 3)?;
        let between = filled(client, 1, 2)?;
        assert_error(client.download(&before), &["panicked"]);
        let after = filled(client, 1, 3)?;
        for stream in [client, &client.new_stream()?] {
            assert_eq!((stream.download(&before)?, stream.download(&after)?), (vec![1], vec![3]));
            for spoiled in [&faulty, &between] {
                assert_error(stream.download(spoiled), &["panicked"]);
                assert_error(block_on(stream.download_async(spoiled)), &["panicked"]);
                assert_error(
                    stream.download_pinned(spoiled, &mut stream.pinned(1)?),
                    &["panicked"],
                );
                assert_error(stream.duplicate(spoiled), &["panicked"]);
            }
        }
        fill::launch(client, Grid::linear(1), &mut faulty, 4)?;
        assert_eq!(client.download(&faulty)?, [4]);
        // The next owner of the memory knows nothing of it.
        drop(between);
        client.download(&client.empty::<u32>(1)?).map(drop)
    });
}

#[test]
fn another_stream_hears_of_a_panic_without_taking_it() {
    everywhere(|client| {
        let (second, third) = (client.new_stream()?, client.new_stream()?);
        let faulty = looked_up(client, 3)?;
        let derived = added(&third, &added(&second, &faulty, 1)?, 1)?;
        assert_error(third.download(&derived), &["`gather` panicked"]);
        assert_error(third.download(&faulty), &["`gather` panicked"]);
        for stream in [&second, client] {
            assert_error(stream.sync(), &["`gather` panicked"]);
        }
        [client, &second, &third].into_iter().try_for_each(ComputeClient::sync)
    });
}

#[test]
fn work_in_place_on_another_stream_does_not_hide_a_panic() {
    everywhere(|client| {
        let (other, mut faulty) = (client.new_stream()?, looked_up(client, 3)?);
        increment::launch(&other, Grid::linear(1), &mut faulty)?;
        assert_error(other.download(&faulty), &["panicked"]);
        assert_error(client.sync(), &["panicked"]);
        fill::launch(client, Grid::linear(1), &mut faulty, 4)?;
        assert_eq!(other.download(&faulty)?, [4]);
        Ok(())
    });
}

#[test]
fn of_threads_that_download_a_spoiled_buffer_none_succeeds() {
    everywhere(|client| {
        for _ in 0..20 {
            let faulty = looked_up(client, 3)?;
            std::thread::scope(|scope| {
                for _ in 0..3 {
                    scope.spawn(|| assert_error(client.download(&faulty), &["panicked"]));
                }
            });
            assert_eq!(client.download(&looked_up(client, 0)?)?, [10]);
        }
        Ok(())
    });
}

#[test]
fn a_dropped_future_leaves_the_panic_for_the_next_sync() {
    everywhere(|client| {
        drop(client.download_async(&looked_up(client, 3)?));
        assert_error(client.sync(), &["panicked"]);
        Ok(())
    });
}

#[test]
fn a_panic_that_nobody_heard_is_printed() {
    match in_child(&[]) {
        Some(errors) => assert!(errors.contains("`gather` panicked at"), "{errors}"),
        None => drop(looked_up(&cubecl::client("cpu").unwrap(), 3)),
    }
}

#[test]
fn a_refused_launch_names_its_kernel_and_disturbs_no_other() {
    each_mock(|mock, client| {
        mock.world().refused_kernel = "add";
        let first = filled(client, 2, 1)?;
        assert_error(added(client, &first, 1), &["`add`", "refused"]);
        let third = filled(client, 2, 3)?;
        assert_eq!([client.download(&first)?, client.download(&third)?], [[1; 2], [3; 2]]);
        Ok(())
    });
}

#[cube(launch)]
fn chatter(base: u32) {
    println!("unit {}", base + ABSOLUTE_POS as u32);
}

#[test]
fn prints_arrive_once_and_those_without_room_are_counted() {
    everywhere(|client| {
        let text = Arc::new(Mutex::new(String::new()));
        let sink = text.clone();
        client.on_print(move |printed| sink.lock().unwrap().push_str(printed));
        let heard = || client.sync().map(|()| std::mem::take(&mut *text.lock().unwrap()));

        chatter::launch(client, Grid::linear(1 << 17), 0)?;
        let flood = heard()?;
        let dropped = flood.lines().last().unwrap().split(' ').nth(1).unwrap();
        assert_eq!(flood.lines().count() - 1 + dropped.parse::<usize>().unwrap(), 1 << 17);

        let single = Grid::linear(1).with_units_per_cube(1);
        [7, 8].into_iter().try_for_each(|base| chatter::launch(client, single, base))?;
        assert_eq!([heard()?, heard()?], ["unit 7\nunit 8\n", ""]);
        Ok(())
    });
}
