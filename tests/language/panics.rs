//! Kernel panics and printing.

use std::process::Command;

use cubecl::prelude::*;
use cubecl::{Error, KernelPanic};

use crate::harness::{cubes, marked_line, one, output};
use common::{clients, each_device};

fn panic_of(client: &ComputeClient) -> KernelPanic {
    match client.sync() {
        Err(Error::KernelPanic(panic)) => *panic,
        other => panic!("{other:?} is not a kernel panic"),
    }
}

#[cube]
#[derive(Debug, PartialEq)]
enum Reading {
    Missing,
    Pair { left: i8, right: Option<f32> },
}

#[cube]
fn fail(case: u32, xs: &[i32]) -> i32 {
    let (zero, reading) = (
        xs[0],
        if xs[0] == 0 { Reading::Pair { left: -3, right: Some(0.5) } } else { Reading::Missing },
    );
    match case {
        0 => xs[case as usize + 7],                         // case 0
        1 => 1 / zero,                                      // case 1
        2 => xs[1] % (zero - 1),                            // case 2
        3 => xs.get(9).copied().unwrap(),                   // case 3
        4 => zero.checked_ilog2().expect("a power") as i32, // case 4
        5 => panic!("{zero:+04} {:#x} {:>6.2} {1:?}", 255 + zero, zero as f32 + 0.5), // case 5
        6 => unreachable!("at {}", case),                   // case 6
        7 => todo!(),                                       // case 7
        _ => {
            assert!(case != 8 || xs[..zero as usize].len() > 5 || matches!(zero, 1..=2)); // case 8
            assert!(case != 9, "\"\\ %s */\n é {{}}"); // case 9
            if case == 10 {
                assert_eq!(reading, Reading::Missing, "reading {zero}"); // case 10
            }
            debug_assert_ne!((case, [zero]), (11, [0])); // case 11
            1
        }
    }
}

#[cube(launch)]
fn failing(case: u32, xs: &[i32], output: &mut [i32]) {
    output[0] = fail(case, xs);
}

#[test]
fn a_kernel_panic_says_what_the_hosts_says_and_where() {
    let xs = [0, i32::MIN];
    let on_host = |case| {
        let payload = std::panic::catch_unwind(|| fail(case, &xs)).err()?;
        payload
            .downcast_ref::<String>()
            .cloned()
            .or_else(|| Some(payload.downcast_ref::<&str>()?.to_string()))
    };
    let expected = Vec::from_iter((0..13).map(on_host));
    each_device(|client| {
        let (xs, mut out) = (client.upload(&xs)?, client.zeros(1)?);
        for (case, expected) in (0..).zip(&expected) {
            failing::launch(client, one(), case, &xs, &mut out)?;
            let Some(expected) = expected else {
                assert_eq!(client.download(&out)?, [1]);
                continue;
            };
            let panic = panic_of(client);
            assert_eq!(&panic.message, expected);
            assert_eq!(
                (panic.file, panic.line),
                (file!(), marked_line(include_str!("panics.rs"), &format!("case {case}")))
            );
        }
        Ok(())
    });
}

#[cube(launch)]
fn overrun(xs: &[u32], output: &mut [u32], bad_unit: u32) {
    let mut shared = SharedMemory::<u32>::new(64);
    let (unit, mut turns) = (UNIT_POS as usize, 0);
    // The unit that overruns would never leave this loop if it went on reading zeros.
    while xs[turns + usize::from(CUBE_POS_X == 1 && UNIT_POS == bad_unit) * 3] != 9 {
        turns += 1;
    }
    shared[unit] = 1;
    for _ in 0..3 {
        sync_cube();
        output[ABSOLUTE_POS] += shared[unit];
    }
}

#[test]
fn an_overrun_in_a_loop_before_a_barrier_ends_in_an_error() {
    each_device(|client| {
        let (xs, mut out) = (client.upload(&[0u32, 0, 9, 0, 0])?, client.zeros(128)?);
        overrun::launch(client, cubes(2, 64), &xs, &mut out, 37)?;
        let panic = panic_of(client);
        assert_eq!(panic.message, "index out of bounds: the len is 5 but the index is 5");
        assert_eq!((&*panic.kernel, panic.cube, panic.unit), ("overrun", [1, 0, 0], 37));
        assert!(
            include_str!("panics.rs")
                .lines()
                .nth(panic.line as usize - 1)
                .unwrap()
                .contains("while xs[")
        );
        assert!(client.download(&out).is_err(), "what the launch wrote is spoiled");
        assert_eq!(
            output::<u32>(client, 128, |out| overrun::launch(client, cubes(2, 64), &xs, out, 99))?,
            [3; 128]
        );
        Ok(())
    });
}

#[cube(launch)]
fn chatter(xs: &[f32], lines: u32) {
    let reading = Reading::Pair { left: UNIT_POS as i8, right: xs.first().copied() };
    println!("\"\\ %s */\n é {UNIT_POS} {:.1} {reading:?} {:?}", xs[0], Line::from([xs[0], 1.0]));
    for line in 0..lines {
        println!("line {line}");
    }
}

#[cube(launch)]
fn show_options(xs: &[u32], at: usize) {
    let three = [xs[0], 2, 3];
    println!("{:?} {:?}", xs.get(at), (xs[xs.len()..].first(), Some(xs.get(at + 1))));
    println!("{:?} {:?}", three.get(4..), three.get(1..));
}

#[test]
fn only_the_references_of_the_actual_variant_are_followed() {
    each_device(|client| {
        let (sender, printed) = std::sync::mpsc::channel();
        client.on_print(move |text| sender.send(text.to_owned()).unwrap());
        show_options::launch(client, one(), &client.upload(&[7, 8])?, 1)?;
        client.sync()?;
        let printed = String::from_iter(printed.try_iter());
        assert_eq!(printed, "Some(8) (None, Some(None))\nNone Some([2, 3])\n");
        Ok(())
    });
}

/// Prints go to the process's own output, so the test runs itself again to read them.
#[test]
fn prints_come_back_as_typed_and_say_when_they_overflow() {
    if let Ok(lines) = std::env::var("CUBECL_TEST_PRINT_LINES") {
        return each_device(|client| {
            chatter::launch(client, one(), &client.upload(&[0.25f32])?, lines.parse().unwrap())
        });
    }
    let printed = |client: &ComputeClient, lines: u32| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command
            .args(["--nocapture", "prints_come_back"])
            .env("CUBECL_TEST_PRINT_LINES", lines.to_string());
        let output = command
            .env("CUBECL_DEVICE", &client.info().id)
            .env_remove("CUBECL_REQUIRE")
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    for client in clients() {
        let text = printed(&client, 2);
        let expected = "\"\\ %s */\n é 0 0.2 Pair { left: 0, right: Some(0.25) } [0.25, 1.0]\nline 0\nline 1\n";
        assert!(text.contains(expected) && !text.contains("dropped"), "{text}");
        assert!(printed(&client, 300_000).contains("dropped"), "on {}", client.info());
    }
}
