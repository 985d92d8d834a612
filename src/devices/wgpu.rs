//! The wgpu devices.

use cubecl_wgpu::Profile;

use super::{Family, OfflineTarget, select_by_index};
use crate::{BackendKind, Error};

pub(super) const FAMILY: Family = Family {
    kind: BackendKind::Wgpu,
    names: &["wgpu"],
    devices: cubecl_wgpu::devices,
    select: |name| select_by_index(name, cubecl_wgpu::open),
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
