//! The CPU devices, which are named by their profiles.

use cubecl_cpu::Profile;

use super::Family;
use crate::BackendKind;

pub(super) const FAMILY: Family = Family {
    kind: BackendKind::Cpu,
    names: &["cpu", "cpu-check"],
    devices: cubecl_cpu::devices,
    select: |name| {
        let profile: Profile = name.parse()?;
        Ok((profile.to_string(), Box::new(move || cubecl_cpu::open(&profile))))
    },
    target: None,
};
