//! Runs a test on every device.
//!
//! - `CUBECL_DEVICE` narrows the run to one device.
//! - `CUBECL_REQUIRE` lists, with commas between them, what must take part: any of `cpu`,
//!   `cpu-check`, `wgpu`, `cuda` and `nvrtc`.
//! - Where there is NVRTC and no CUDA card, each kernel launched on `cpu` is also compiled to a cubin.
//! - `CUBECL_SHADERS` names a folder, and has each kernel launched on `wgpu` also generated for
//!   Metal, DirectX 12 and a browser; see `shaders`.

pub mod cases;
mod shaders;

use std::fmt::Display;
use std::io::Write;
use std::sync::LazyLock;

use cubecl::{BackendKind, ComputeClient, Error};

/// One client for each device that takes part.
static CLIENTS: LazyLock<Result<Vec<ComputeClient>, String>> = LazyLock::new(|| {
    let names = match std::env::var("CUBECL_DEVICE") {
        Ok(name) if !name.trim().is_empty() => vec![name],
        _ => cubecl::devices().into_iter().map(|device| device.id).collect(),
    };
    let clients = names.iter().map(|name| cubecl::client(name).map_err(|error| error.to_string()));
    let clients = clients.collect::<Result<Vec<_>, _>>()?;

    let family = |client: &ComputeClient| client.info().id.split(':').next().map(String::from);
    let mut used = Vec::from_iter(clients.iter().filter_map(family));
    let mut description = Vec::from_iter(clients.iter().map(|client| client.info().to_string()));
    if clients.iter().any(|client| client.info().backend == BackendKind::Cuda) {
        used.push("nvrtc".into());
    } else if let Some(cpu) = clients.iter().find(|client| client.info().id == "cpu")
        && mirror_to_nvrtc(cpu)
    {
        used.push("nvrtc".into());
        description.push("NVRTC (compiling only)".into());
    }
    if let Some(folder) = std::env::var_os("CUBECL_SHADERS")
        && let Some(wgpu) = clients.iter().find(|client| client.info().backend == BackendKind::Wgpu)
    {
        shaders::mirror(wgpu, folder.as_ref());
        description.push("Metal, DirectX 12 and a browser (generating only)".into());
    }
    note(format_args!("testing on {}", description.join(", ")));

    let required = std::env::var("CUBECL_REQUIRE").unwrap_or_default();
    let mut required = required.split(',').map(str::trim).filter(|name| !name.is_empty());
    match required.find(|name| !used.iter().any(|used| used == name)) {
        Some(name) => Err(format!(
            "CUBECL_REQUIRE names `{name}`, which went unused: {:?}",
            cubecl::unavailable_backends()
        )),
        None if clients.is_empty() => Err("there is no device to test on".into()),
        None => Ok(clients),
    }
});

fn mirror_to_nvrtc(cpu: &ComputeClient) -> bool {
    let target = cubecl_cuda::target("sm_90").unwrap();
    let probe = cubecl_ir::Builder::new("probe", [1; 3], target.info().address).finish();
    let probe = cubecl_ir::validate(probe, target.info().features).unwrap();
    let source = target.source(&probe).unwrap();
    let is_present = !matches!(target.compile(&probe, &source), Err(Error::Unavailable { .. }));
    if is_present {
        cubecl_runtime::interop::mirror(cpu, target, |_| ());
    }
    is_present
}

/// Says something even if the test passes, such as that a part of it could not run.
pub fn note(text: impl Display) {
    // `eprintln!` would be captured.
    let _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// A client on a new stream of each device that takes part.
pub fn clients() -> Vec<ComputeClient> {
    let clients = CLIENTS.as_ref().unwrap_or_else(|problem| panic!("{problem}"));
    clients.iter().map(|client| client.new_stream().unwrap()).collect()
}

/// What a test's body returns: nothing, or a `cubecl::Result<()>`.
pub trait Outcome {
    fn error(self) -> Option<Error>;
}

impl Outcome for () {
    fn error(self) -> Option<Error> {
        None
    }
}

impl Outcome for cubecl::Result<()> {
    fn error(self) -> Option<Error> {
        self.err()
    }
}

/// Runs `test` on each device. It also fails if it leaves a kernel panic unheard.
#[track_caller]
pub fn each_device<R: Outcome>(test: impl FnMut(&ComputeClient) -> R) {
    run_on(clients(), test);
}

/// As [`each_device`], but with a memory pool and caches that no other test shares.
#[track_caller]
pub fn each_private_device<R: Outcome>(test: impl FnMut(&ComputeClient) -> R) {
    run_on(clients().iter().map(|client| cubecl_runtime::interop::reopen(client).unwrap()), test);
}

/// As [`each_device`], on the named devices, such as `cpu-check:webgpu`.
#[track_caller]
pub fn on_devices<R: Outcome>(names: &[&str], test: impl FnMut(&ComputeClient) -> R) {
    run_on(names.iter().map(|name| cubecl::client(name).unwrap()), test);
}

#[track_caller]
fn run_on<R: Outcome>(
    clients: impl IntoIterator<Item = ComputeClient>,
    mut test: impl FnMut(&ComputeClient) -> R,
) {
    for client in clients {
        // Captured, and so shown only with a failure.
        println!("on {}", client.info());
        if let Some(error) = test(&client).error().or_else(|| client.sync().err()) {
            panic!("on {}: {error}", client.info().id);
        }
    }
}
