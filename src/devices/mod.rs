//! Finding and choosing devices.

#[cfg(feature = "cpu")]
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "wgpu")]
mod wgpu;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use cubecl_runtime::backend::{Backend, Target};
use cubecl_runtime::interop;

use crate::{BackendKind, ComputeClient, DeviceInfo, Error, Result};

/// One back end, as far as choosing a device goes.
pub(crate) struct Family {
    kind: BackendKind,
    /// What may stand before the colon in its devices' names.
    names: &'static [&'static str],
    devices: fn() -> Result<Vec<DeviceInfo>>,
    select: fn(&str) -> Result<Selection>,
    pub target: Option<OfflineTarget>,
}

impl Family {
    fn list(&self) -> Result<Vec<DeviceInfo>> {
        interop::before_exit(self.devices)
    }
}

/// The one spelling of a device's name, and a way to open it.
type Selection = (String, Box<dyn FnOnce() -> Result<Arc<dyn Backend>>>);

pub(crate) struct OfflineTarget {
    pub name: &'static str,
    /// Takes what follows the colon.
    pub make: fn(Option<&str>) -> Result<Arc<dyn Target>>,
}

/// The back ends in this build, best first.
pub(crate) const FAMILIES: &[Family] = &[
    #[cfg(feature = "cuda")]
    cuda::FAMILY,
    #[cfg(feature = "wgpu")]
    wgpu::FAMILY,
    #[cfg(feature = "cpu")]
    cpu::FAMILY,
];

/// The devices on this machine, CUDA's first, then wgpu's, then the CPU.
pub fn devices() -> Vec<DeviceInfo> {
    FAMILIES.iter().flat_map(|family| family.list().unwrap_or_default()).collect()
}

/// For each back end that has no device in [`devices`], an error that says why.
pub fn unavailable_backends() -> Vec<Error> {
    let reason = |kind| match FAMILIES.iter().find(|family| family.kind == kind) {
        Some(family) => family.list().err(),
        None => Some(not_built(&kind.to_string())),
    };
    [BackendKind::Cuda, BackendKind::Wgpu, BackendKind::Cpu]
        .into_iter()
        .filter_map(reason)
        .collect()
}

/// A client on the named device: `cuda`, `wgpu`, `cpu` or `cpu-check`, with an optional `:index`.
/// The CPU devices also take a profile there, as in `cpu-check:hopper`, and `wgpu:cmma` or
/// `wgpu:1,cmma` switches on wgpu's experimental cooperative matrices. Letter case and outer spaces
/// do not matter.
///
/// Each call gives a stream of its own; clone a client to share one. All clients of a device share
/// its memory pool and kernels, and can use each other's buffers. A device that was lost is opened
/// anew, which on CUDA fails until the process ends.
pub fn client(name: &str) -> Result<ComputeClient> {
    static OPEN: Mutex<BTreeMap<String, ComputeClient>> = Mutex::new(BTreeMap::new());
    let unknown = || Error::UnknownDevice {
        name: name.trim().into(),
        available: devices().into_iter().map(|device| device.id).collect(),
    };
    let (prefix, _) = split_name(name);
    let Some(family) = FAMILIES.iter().find(|family| family.names.contains(&&*prefix)) else {
        return Err(match &*prefix {
            "cuda" | "wgpu" | "cpu" => not_built(&prefix),
            "cpu-check" => not_built("cpu"),
            _ => unknown(),
        });
    };
    let connect = || {
        let (id, open) = (family.select)(name)?;
        let mut clients = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
        match clients.get(&id).map(ComputeClient::new_stream) {
            None | Some(Err(Error::DeviceLost(_))) => {
                let first = interop::client(open()?)?;
                let client = first.new_stream();
                clients.insert(id, first);
                client
            }
            Some(client) => client,
        }
    };
    interop::before_exit(connect).map_err(|error| {
        if matches!(error, Error::UnknownDevice { .. }) { unknown() } else { error }
    })
}

/// A client on the device that `CUBECL_DEVICE` names, or else on the best one: a CUDA card, a GPU
/// through wgpu, or the CPU. As with [`client`], each call gives a stream of its own.
///
/// Passing over a GPU that is there but cannot be used prints one warning with the cause.
pub fn default_client() -> Result<ComputeClient> {
    static BEST: OnceLock<Result<String>> = OnceLock::new();
    let name = std::env::var_os("CUBECL_DEVICE").unwrap_or_default();
    match name.to_string_lossy().trim() {
        "" => client(BEST.get_or_init(best_device).as_ref().map_err(Error::clone)?),
        name => client(name),
    }
}

/// The name of the best device that opens.
fn best_device() -> Result<String> {
    let (mut failures, mut software_renderers) = (Vec::new(), Vec::new());
    let mut open = |device: Result<DeviceInfo>| {
        device.and_then(|device| client(&device.id)).map_err(|error| failures.push(error)).ok()
    };
    // Each back end is started only if the better ones have nothing.
    let listed = FAMILIES.iter().flat_map(|family| match family.list() {
        Ok(devices) => devices.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    });
    let chosen = listed
        .filter(|device| match device {
            Ok(device) if device.backend == BackendKind::Wgpu && !device.is_gpu => {
                software_renderers.push(device.clone());
                false
            }
            _ => true,
        })
        .find_map(&mut open);
    let chosen = chosen.or_else(|| software_renderers.into_iter().map(Ok).find_map(open));

    let reasons =
        |failures: &[Error]| Vec::from_iter(failures.iter().map(Error::to_string)).join("; ");
    let Some(client) = chosen else {
        let reason = match &failures[..] {
            [] => "enable one of the `cubecl` crate's features `cuda`, `wgpu` and `cpu`".into(),
            failures => reasons(failures),
        };
        return Err(Error::Unavailable {
            name: "every back end".into(),
            reason,
            hardware_present: false,
        });
    };
    failures.retain(|error| !matches!(error, Error::Unavailable { hardware_present: false, .. }));
    if !failures.is_empty() {
        eprintln!("cubecl: using {}, because {}", client.info(), reasons(&failures));
    }
    Ok(client.info().id.clone())
}

/// What stands before a name's colon and what follows it, trimmed and in lower case.
pub(crate) fn split_name(name: &str) -> (String, Option<String>) {
    let mut parts = name.splitn(2, ':').map(|part| part.trim().to_lowercase());
    (parts.next().unwrap_or_default(), parts.next())
}

/// Selects a device of a back end that numbers them.
#[cfg(any(feature = "cuda", feature = "wgpu"))]
fn select_by_index(name: &str, open: fn(usize) -> Result<Arc<dyn Backend>>) -> Result<Selection> {
    let (prefix, index) = split_name(name);
    let index = index.map_or(Ok(0), |index| index.parse());
    let index =
        index.map_err(|_| Error::UnknownDevice { name: name.into(), available: Vec::new() })?;
    Ok((format!("{prefix}:{index}"), Box::new(move || open(index))))
}

fn not_built(feature: &str) -> Error {
    let reason = format!("this program was built without the `cubecl` crate's feature `{feature}`");
    Error::Unavailable { name: feature.into(), reason, hardware_present: false }
}
