//! The CUDA back end on drivers and cards that are not at hand, by way of `mock/cuda.c`.

use std::path::Path;
use std::process::Command;

use cubecl::Error;
use cubecl::cuda::cudarc::driver::sys;
use cubecl::cuda::raw;
use cubecl::prelude::*;
use libloading::Library;

use crate::{assert_error, in_child};

/// The functions for which doing nothing is enough.
const IDLE_FUNCTIONS: &str = "\
    cuCtxGetDevice cuCtxSynchronize cuDeviceGetName cuDevicePrimaryCtxRelease_v2 cuEventCreate \
    cuEventDestroy_v2 cuEventElapsedTime cuEventQuery cuEventRecord cuEventSynchronize \
    cuFuncSetAttribute cuGraphDestroy cuGraphExecDestroy cuGraphInstantiateWithFlags cuGraphLaunch \
    cuInit cuMemFreeAsync cuMemFreeHost cuMemFree_v2 cuMemGetInfo_v2 cuMemcpyDtoDAsync_v2 \
    cuMemcpyHtoDAsync_v2 cuModuleGetFunction cuModuleUnload \
    cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxActiveClusters \
    cuStreamBeginCapture_v2 cuStreamDestroy_v2 cuStreamEndCapture cuStreamGetCtx \
    cuStreamSynchronize cuStreamWaitEvent cuTensorMapEncodeTiled nvrtcCreateProgram \
    nvrtcDestroyProgram nvrtcGetProgramLog nvrtcGetProgramLogSize";

struct MockDriver(Library);

impl MockDriver {
    /// Runs the calling test in a process of its own, where the mock is the driver. Only there is
    /// the result `Some`.
    fn start() -> Option<Self> {
        Self::lacking("")
    }

    fn lacking(missing: &str) -> Option<Self> {
        if std::env::var_os("CUBECL_TEST_CHILD").is_some() {
            // SAFETY: the mock runs no code when it is loaded.
            return Some(Self(unsafe { Library::new("libcuda.so") }.unwrap()));
        }
        let folder = tempfile::tempdir().unwrap();
        build(folder.path(), missing);
        let path = folder.path().as_os_str();
        let cache = ("CUBECL_CACHE", "off".as_ref());
        in_child(&[("LD_LIBRARY_PATH", path), ("CUDA_PATH", path), cache]);
        None
    }

    fn variable(&self, name: &str) -> *mut i32 {
        // SAFETY: each of the mock's variables is an `int`.
        *unsafe { self.0.get(format!("mock_{name}").as_str()) }.unwrap()
    }

    fn set(&self, name: &str, value: i32) {
        // SAFETY: the library is loaded, and no other thread is in it.
        unsafe { self.variable(name).write(value) }
    }

    /// A count, which starts again from zero.
    fn take(&self, name: &str) -> i32 {
        // SAFETY: as in `set`.
        unsafe { self.variable(name).replace(0) }
    }
}

fn build(folder: &Path, missing: &str) {
    let mut source = String::from(include_str!("mock/cuda.c"));
    for name in IDLE_FUNCTIONS.split(' ').filter(|&name| name != missing) {
        source += &format!("int {name}(void) {{ return 0; }}\n");
    }
    std::fs::write(folder.join("cuda.c"), source).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "cuda.c", "-o", "libcuda.so"]).current_dir(folder);
    assert!(compiler.status().unwrap().success());
    std::os::unix::fs::symlink("libcuda.so", folder.join("libnvrtc.so.12")).unwrap();
}

fn current_context() -> usize {
    let mut context = std::ptr::null_mut();
    // SAFETY: the pointer is to a local.
    unsafe { sys::cuCtxGetCurrent(&mut context) };
    context.addr()
}

#[cube(launch)]
fn idle() {}

const GRID: Grid = Grid::linear(1);

#[test]
fn a_driver_that_lacks_a_function_is_an_error() {
    if MockDriver::lacking("cuMemFreeAsync").is_some() {
        assert_error(cubecl::client("cuda"), &["libcuda", "lacks", "cuMemFreeAsync"]);
    }
}

#[test]
fn a_thread_keeps_its_context_or_its_lack_of_one() -> cubecl::Result<()> {
    let Some(_mock) = MockDriver::start() else { return Ok(()) };
    for theirs in [0, 0x7000] {
        // SAFETY: the mock takes any context.
        unsafe { sys::cuCtxSetCurrent(std::ptr::without_provenance_mut(theirs)) };
        let client = cubecl::client("cuda")?;
        let buffer = client.zeros::<u32>(4)?;
        idle::launch(&client, GRID)?;
        client.record(|client| idle::launch(client, GRID))?.replay()?;
        let ours = raw::context(&client)?.addr();
        assert_eq!(raw::with_address(&client, &buffer, |_, _| current_context())?, ours);
        cubecl::cuda::with_view(&client, &buffer, |stream, _| stream.synchronize().unwrap())?;
        assert_eq!(client.download(&buffer)?, [0; 4]);
        drop((buffer, client));
        assert_eq!(current_context(), theirs);
    }
    Ok(())
}

#[test]
fn a_warm_launch_switches_context_only_if_the_driver_needs_it() -> cubecl::Result<()> {
    let Some(mock) = MockDriver::start() else { return Ok(()) };
    let client = cubecl::client("cuda")?;
    idle::launch(&client, GRID)?;
    for (streams_have_contexts, switches) in [(1, 0), (0, 2)] {
        mock.set("streams_have_contexts", streams_have_contexts);
        let counts = || ["launches", "context_switches"].map(|name| mock.take(name));
        counts();
        idle::launch(&client, GRID)?;
        assert_eq!(counts(), [1, switches]);
    }
    Ok(())
}

#[test]
fn only_a_fatal_code_loses_the_device() -> cubecl::Result<()> {
    let Some(mock) = MockDriver::start() else { return Ok(()) };
    // No version of cudarc has a name for the last.
    for (code, is_fatal) in [(700, true), (810, true), (911, true), (701, false), (4321, false)] {
        mock.set("launch_status", 0);
        let client = cubecl_runtime::interop::client(cubecl_cuda::open(0)?)?;
        mock.set("launch_status", code);
        assert_error(idle::launch(&client, GRID), &[&format!("CUDA error {code}")]);
        mock.set("launch_status", 0);
        match idle::launch(&client, GRID) {
            Err(Error::DeviceLost(_)) => assert!(is_fatal, "{code}"),
            outcome => assert!(outcome.is_ok() && !is_fatal, "{code}: {outcome:?}"),
        }
    }
    Ok(())
}

/// Whether a dependent launch reaches a driver as one: on a stream, and in a graph.
fn dependent_launches(mock: &MockDriver, version: i32) -> [i32; 2] {
    mock.set("version", version);
    let client = cubecl::client("cuda").unwrap();
    let launch = |client: &ComputeClient| idle::launch(client, GRID.with_dependent_launch());
    launch(&client).unwrap();
    let on_stream = mock.take("dependent_launches");
    client.record(launch).unwrap();
    [on_stream, mock.take("dependent_launches")]
}

#[test]
fn a_driver_before_12_3_captures_a_dependent_launch_as_an_ordinary_one() {
    if let Some(mock) = MockDriver::start() {
        assert_eq!(dependent_launches(&mock, 12020), [1, 0]);
    }
}

#[test]
fn a_later_driver_captures_a_dependent_launch() {
    if let Some(mock) = MockDriver::start() {
        assert_eq!(dependent_launches(&mock, 12030), [1, 1]);
    }
}

#[test]
fn a_card_that_no_compiler_knows_gets_ptx() -> cubecl::Result<()> {
    let Some(mock) = MockDriver::start() else { return Ok(()) };
    mock.set("architecture", 990);
    idle::launch(&cubecl::client("cuda")?, GRID)?;
    assert_eq!(["ptx_modules", "launches"].map(|name| mock.take(name)), [1, 1]);
    Ok(())
}
