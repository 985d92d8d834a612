//! What the process around the runtime may do: exit, or close its output.

use std::process::{Command, Stdio};
use std::sync::mpsc::channel;

use cubecl::prelude::*;

use crate::transfers::block_on;
use crate::{assert_error, everywhere};
use common::clients;

#[cube(launch)]
fn greet(output: &mut [u32]) {
    println!("hello");
    output[0] = 7;
}

fn greeted(client: &ComputeClient) -> cubecl::Result<Buffer<u32>> {
    let mut output = client.zeros(1)?;
    greet::launch(client, Grid::linear(1).with_units_per_cube(1), &mut output)?;
    Ok(output)
}

#[test]
fn a_print_sink_that_panics_is_an_error() {
    everywhere(|client| {
        client.on_print(|_| panic!("no ink"));
        let output = greeted(client)?;
        assert_error(block_on(client.download_async(&output)), &["prints", "no ink"]);
        assert_eq!(client.download(&output)?, [7]);
        assert_error(client.download(&greeted(client)?), &["no ink"]);
        Ok(())
    });
}

/// The calling test, to run again in a process that `variable` tells so.
fn this_test(variable: &str, value: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command.env(variable, value).env("CUBECL_CACHE", "off").stderr(Stdio::piped());
    command
}

#[test]
fn a_download_resolves_when_standard_output_is_closed() {
    if std::env::var_os("CUBECL_TEST_CLOSED").is_some() {
        eprintln!("started");
        std::io::stdin().read_line(&mut String::new()).unwrap();
        let client = cubecl::client("cpu").unwrap();
        assert_error(block_on(client.download_async(greeted(&client).unwrap())), &["stdout"]);
        std::process::exit(42);
    }
    let mut command = this_test("CUBECL_TEST_CLOSED", "1");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(child.stderr.as_mut().unwrap(), &mut [0; 7]).unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(42));
}

#[cube(launch)]
fn churn(values: &mut [f32], #[comptime] variant: u32) {
    #[unroll]
    for step in 0..20u32 {
        values[0] = (values[0] + (variant + step) as f32).sin();
    }
}

#[test]
fn the_process_exits_while_another_thread_works() {
    if let Ok(milliseconds) = std::env::var("CUBECL_TEST_EXIT") {
        let (started, start) = channel::<()>();
        for (client, kernels) in clients().iter().flat_map(|it| [(it, u32::MAX), (it, 1)]) {
            let (client, started) = (client.new_stream().unwrap(), started.clone());
            std::thread::spawn(move || {
                let grid = Grid::linear(1).with_units_per_cube(1);
                let mut values = client.zeros(1).unwrap();
                drop(started);
                for variant in (0..kernels).cycle() {
                    churn::launch(&client, grid, &mut values, variant).unwrap();
                }
            });
        }
        drop(started);
        start.recv().unwrap_err();
        std::thread::sleep(std::time::Duration::from_millis(milliseconds.parse().unwrap()));
        return;
    }
    for milliseconds in ["5", "40", "400"] {
        let output = this_test("CUBECL_TEST_EXIT", milliseconds).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && !errors.contains("panicked"),
            "{}: {errors}",
            output.status
        );
    }
}
