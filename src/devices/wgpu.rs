//! The wgpu devices.

use cubecl_wgpu::Profile;

use super::{Family, OfflineTarget, Selection, select_by_index};
use crate::{BackendKind, Error, Result};

pub(super) const FAMILY: Family = Family {
    kind: BackendKind::Wgpu,
    names: &["wgpu"],
    devices: cubecl_wgpu::devices,
    select,
    target: Some(OfflineTarget {
        name: "wgsl",
        make: |profile| match profile {
            None | Some("desktop") => Ok(cubecl_wgpu::target(Profile::Desktop)),
            Some("baseline") => Ok(cubecl_wgpu::target(Profile::Baseline)),
            Some(other) => Err(Error::UnknownDevice {
                name: format!("wgsl:{other}"),
                available: vec!["wgsl:desktop".into(), "wgsl:baseline".into()],
            }),
        },
    }),
};

/// `wgpu:cmma` and `wgpu:1,cmma` switch on cooperative matrices.
fn select(name: &str) -> Result<Selection> {
    let lowercase = name.trim().to_lowercase();
    let device = lowercase.strip_suffix("cmma").map(str::trim_end);
    match device.and_then(|device| device.strip_suffix([':', ','])) {
        Some(device) => select_by_index(device, cubecl_wgpu::open_with_matrices)
            .map(|(id, open)| (id + ",cmma", open)),
        None => select_by_index(name, cubecl_wgpu::open),
    }
}
