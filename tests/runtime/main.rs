//! The runtime, on every device and on a mock back end.

#![cfg(feature = "cpu")]

mod autotune;
mod casts;
mod counters;
#[cfg(all(feature = "cuda", target_os = "linux"))]
mod cuda_driver;
mod devices;
mod disk_cache;
mod dlpack;
mod failures;
mod faults;
mod identity;
mod kernels;
mod launches;
mod memory;
mod mock;
mod process;
mod recording;
mod streams;
mod taint;
mod tensors;
mod timing;
mod transfers;

use cubecl::{ComputeClient, Result};

use mock::{Mock, STYLES};

/// Runs `test` on each style of mock.
#[track_caller]
fn each_mock(mut test: impl FnMut(&Mock, &ComputeClient) -> Result<()>) {
    for style in STYLES {
        println!("on the {style:?} mock");
        let mock = Mock::new(style);
        test(&mock, &mock.client().unwrap()).unwrap();
        mock.assert_promises_kept();
    }
}

/// Runs `test` on every device, and on each style of mock.
#[track_caller]
fn everywhere(mut test: impl FnMut(&ComputeClient) -> Result<()>) {
    each_mock(|_, client| test(client));
    common::each_device(test);
}

/// Asserts that `result` is an error whose message holds each of `parts`.
#[track_caller]
fn assert_error<T>(result: Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("expected an error with {parts:?}") };
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "expected {parts:?} in: {message}");
}

/// Runs the calling test again in a process of its own with these variables set, and gives what it
/// wrote to standard error. In that process it gives `None`.
fn in_child(variables: &[(&str, &std::ffi::OsStr)]) -> Option<String> {
    if std::env::var_os("CUBECL_TEST_CHILD").is_some() {
        return None;
    }
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env("CUBECL_TEST_CHILD", "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && out.contains("1 passed"), "{out}\n{err}");
    Some(err)
}
