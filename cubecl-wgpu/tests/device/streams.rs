//! Ordering, timing and failures of the device.

use core::time::Duration;
use std::time::Instant;

use cubecl_ir::DType::U32;
use cubecl_ir::{Atomic, Op, Space};
use cubecl_runtime::Error;
use cubecl_runtime::backend::{Cubes, Module};

use crate::harness::*;

/// Each unit adds one to the first word.
fn counter(rig: &Rig) -> Box<dyn Module> {
    let mut b = builder(1);
    let count = memory(&mut b, U32, Space::Buffer { writable: true }, true);
    b.emit(Op::Atomic(Atomic::Add, count), &[0.into(), 1.into()], &[U32]);
    rig.load(b.finish()).unwrap()
}

#[test]
fn commands_of_one_batch_take_effect_in_order() {
    for device in devices() {
        let mut rig = Rig::new(device);
        let (module, data, copies) = (counter(&rig), rig.upload(&[0; 4]), rig.upload(&[9; 12]));
        let word = span(&*data, 0, 4);
        for (at, start) in [10u32, 20].into_iter().enumerate() {
            rig.stream.write(word, &start.to_le_bytes()).unwrap();
            rig.launch(&*module, Cubes::Direct([3, 1, 1]), &[word], &[]);
            rig.stream.copy(word, span(&*copies, 4 * at, 4)).unwrap();
        }
        rig.stream.zero(span(&*copies, 8, 4)).unwrap();
        assert_eq!(words(&rig.download(&*copies, 12)), [13, 23, 0]);
    }
}

#[test]
fn an_indirect_count_past_the_limit_runs_no_cube() {
    for device in devices() {
        let mut rig = Rig::new(device);
        let too_many = device.info().limits.max_cube_count[0] + 1;
        let counts = rig.upload(bytemuck::cast_slice(&[2, 3, 4, 0, 1, 1, too_many, 1, 1]));
        let (module, total) = (counter(&rig), rig.upload(&[0; 4]));
        for at in [0, 12, 24] {
            let cubes = Cubes::Indirect(span(&*counts, at, 12));
            rig.launch(&*module, cubes, &[span(&*total, 0, 4)], &[]);
        }
        assert_eq!(words(&rig.download(&*total, 4)), [24]);
    }
}

#[test]
fn the_clock_counts_work_and_not_the_pause_before_it() {
    for device in devices().take(1) {
        let mut rig = Rig::new(device);
        let (module, total) = (counter(&rig), rig.upload(&[0; 4]));
        let start = rig.stream.record_event(true).unwrap();
        start.wait().unwrap();
        std::thread::sleep(Duration::from_millis(100));
        let on_host = Instant::now();
        rig.launch(&*module, Cubes::Direct([1000, 1, 1]), &[span(&*total, 0, 4)], &[]);
        let end = rig.stream.record_event(true).unwrap();
        while !end.is_done().unwrap() {}
        let on_host = on_host.elapsed();
        match end.elapsed_since(&*start) {
            Err(error @ Error::Unsupported(_)) => note(&format!("this test did NOT run: {error}")),
            elapsed => assert!((Duration::from_nanos(1)..=on_host).contains(&elapsed.unwrap())),
        }
    }
}

#[test]
fn a_refused_allocation_leaves_the_device_usable() {
    for device in devices() {
        assert!(device.allocate(device.info().limits.max_buffer_bytes + 256).is_err());
        let mut rig = Rig::new(device);
        let data = rig.upload(&[1, 2, 3, 4]);
        assert_eq!(rig.download(&*data, 4), [1, 2, 3, 4]);
    }
}

#[test]
fn threads_with_streams_of_their_own_do_not_disturb_each_other() {
    for device in devices() {
        let work = |start: u32| {
            let mut rig = Rig::new(device);
            let module = counter(&rig);
            for round in start..start + 50 {
                let data = rig.upload(&round.to_le_bytes());
                rig.launch(&*module, Cubes::Direct([2, 1, 1]), &[span(&*data, 0, 4)], &[]);
                assert_eq!(words(&rig.download(&*data, 4)), [round + 2]);
            }
        };
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || work(1000 * thread));
            }
        });
    }
}
