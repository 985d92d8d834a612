//! The plans that cards which are not here would get.

use cubecl::matmul::{Matmul, matmul};
use cubecl::{DType, Error, Inspector, Result, TensorHandle};

use crate::common::note;

#[test]
fn each_architecture_compiles_its_default_plans() -> Result<()> {
    for (architecture, kernel) in [
        (75, "cmma"),
        (80, "mma"),
        (86, "mma"),
        (89, "mma"),
        (90, "hopper"),
        (100, "mma"),
        (120, "mma"),
    ] {
        let inspector = Inspector::new(&format!("cuda:sm_{architecture}"))?;
        let client = inspector.client();
        for (m, kernel) in [(4096, kernel), (16, "skinny")] {
            let [a, b] = [m, 4096]
                .map(|rows| TensorHandle::empty(client, DType::F16, &[rows, 4096]).unwrap());
            let out = matmul(client, &a, &b)?;
            assert_eq!(
                Matmul::new(&a, &b).plans(&out)?[0].kernel(),
                kernel,
                "on sm_{architecture}"
            );
        }
        match inspector.compile() {
            Err(Error::Unavailable { reason, .. }) => {
                note(format_args!("sm_{architecture} was not compiled: {reason}"))
            }
            cubins => assert!(cubins?.iter().all(|cubin| cubin.starts_with(b"\x7fELF"))),
        }
    }
    Ok(())
}
