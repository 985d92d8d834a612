//! Compiles a twin with `nvcc`, and times it on the client's own buffers and stream.

use std::ffi::c_void;
use std::process::Command;
use std::ptr::null_mut;

use cubecl::BufferElement;
use cubecl::cuda::cudarc::driver::sys;
use cubecl::cuda::raw::{with_address, with_address_mut};
use cubecl::prelude::*;

use super::{Twin, UNITS};
use crate::harness::{Measurement, Result, device_time, ensure};

fn compile(source: &str) -> Result<sys::CUfunction> {
    let folder = tempfile::tempdir()?;
    let (input, output) = (folder.path().join("twin.cu"), folder.path().join("twin.cubin"));
    std::fs::write(&input, source)?;
    // Rust rounds each operation, and so must the twin to give the same bits.
    let options = ["-cubin", "-arch=native", "-O3", "-std=c++17", "--fmad=false", "-o"];
    let status = Command::new("nvcc").args(options).args([&output, &input]).status();
    ensure(
        status.map_err(|error| format!("the twin needs nvcc: {error}"))?.success(),
        "nvcc failed",
    )?;
    let (binary, mut module, mut kernel) = (std::fs::read(output)?, null_mut(), null_mut());
    // SAFETY: nvcc has just written this cubin. The module is never unloaded.
    unsafe {
        sys::cuModuleLoadData(&mut module, binary.as_ptr().cast()).result()?;
        sys::cuModuleGetFunction(&mut kernel, module, c"twin".as_ptr()).result()?;
    }
    Ok(kernel)
}

/// Gives the twin's time, and its output after one launch on zeros.
pub fn run<T: BufferElement, U: BufferElement>(
    client: &ComputeClient,
    twin: &Twin,
    input: &Buffer<T>,
    len: usize,
) -> Result<(Measurement, Vec<U>)> {
    cubecl::cuda::context(client)?.bind_to_thread()?;
    let (kernel, mut output) = (compile(twin.source)?, client.zeros::<U>(len)?);
    let mut addresses = [with_address(client, input, |address, _| address)?, 0];
    let mut launch = |output: &mut Buffer<U>| {
        with_address_mut(client, output, |address, stream| {
            addresses[1] = address;
            let buffers = addresses.iter().map(|address| std::ptr::from_ref(address).cast());
            let scalars = twin.arguments.iter().map(|words| words.as_ptr().cast());
            let mut arguments: Vec<*const c_void> = buffers.chain(scalars).collect();
            let (cubes, arguments) = ((len as u32).div_ceil(UNITS), arguments.as_mut_ptr().cast());
            // SAFETY: these are the twin's parameters, and both buffers outlive the stream's work.
            unsafe {
                sys::cuLaunchKernel(
                    kernel,
                    cubes,
                    1,
                    1,
                    UNITS,
                    1,
                    1,
                    0,
                    stream.cast(),
                    arguments,
                    null_mut(),
                )
            }
        })
    };
    launch(&mut output)?.result()?;
    let results = client.download(&output)?;
    Ok((device_time(client, || launch(&mut output).map(drop))?, results))
}
