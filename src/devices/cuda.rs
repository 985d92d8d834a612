//! The CUDA devices.

use super::{Family, OfflineTarget, select_by_index};
use crate::BackendKind;

pub(super) const FAMILY: Family = Family {
    kind: BackendKind::Cuda,
    names: &["cuda"],
    devices: cubecl_cuda::devices,
    select: |name| select_by_index(name, cubecl_cuda::open),
    target: Some(OfflineTarget {
        name: "cuda",
        make: |architecture| cubecl_cuda::target(architecture.unwrap_or("sm_90")),
    }),
};
