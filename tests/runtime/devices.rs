use cubecl::{Error, Inspector, Result};

use crate::kernels::{added, filled};
use crate::{assert_error, in_child};

#[test]
fn names_ignore_case_and_outer_spaces() -> Result<()> {
    let cpu = cubecl::client("cpu")?;
    assert!(cubecl::client(" CPU:0\n")?.shares_device_with(&cpu));
    assert!(!cubecl::client("Cpu-Check")?.shares_device_with(&cpu));
    assert_eq!(cubecl::cpu::client(&cubecl::cpu::Profile::hopper())?.info().id, "cpu:hopper");
    for device in cubecl::devices() {
        assert_eq!(cubecl::client(&device.id.to_uppercase())?.info(), &device);
    }
    Ok(())
}

#[test]
fn an_unknown_name_lists_what_exists() {
    for name in ["tpu", "", ":", "cpu:1", "cpu cuda"] {
        assert_error(cubecl::client(name), &[&format!("`{name}`"), "cpu, cpu-check"]);
    }
    for name in ["cuda:99", "wgpu:99", "cuda:x", "wgpu:-1", "wgpu:"] {
        let error = cubecl::client(name).unwrap_err();
        assert!(
            matches!(error, Error::UnknownDevice { .. } | Error::Unavailable { .. }),
            "{error}"
        );
    }
}

#[test]
#[cfg(all(feature = "cuda", target_os = "linux"))]
fn a_missing_cuda_driver_is_named_with_its_remedy() {
    // SAFETY: a library with this name is the CUDA driver, which is safe to load.
    if unsafe { libloading::Library::new("libcuda.so.1") }.is_ok() {
        return common::note("the test of a missing CUDA driver did not run, as there is one");
    }
    let error = cubecl::client("cuda").unwrap_err().to_string();
    assert!(error.contains("libcuda") && error.to_lowercase().contains("install"), "{error}");
}

#[test]
fn each_back_end_has_a_device_or_a_reason() {
    let (devices, reasons) = (cubecl::devices(), cubecl::unavailable_backends());
    for name in ["cuda", "wgpu", "cpu"] {
        let is_listed = devices.iter().any(|device| device.backend.to_string() == name);
        assert_ne!(
            is_listed,
            reasons.iter().any(|reason| reason.to_string().starts_with(name)),
            "{reasons:?}"
        );
        assert_eq!(is_listed, cubecl::client(name).is_ok());
    }
}

#[test]
fn the_default_is_the_named_device_or_else_a_gpu_or_the_cpu() {
    for name in ["", "cpu-check", "abacus"] {
        if in_child(&[("CUBECL_DEVICE", name.as_ref())]).is_none() {
            break;
        }
    }
    let id = cubecl::default_client().map(|client| client.info().id.clone());
    match std::env::var("CUBECL_DEVICE").as_deref() {
        Ok("") => {
            let gpu = cubecl::devices().into_iter().find(|device| device.is_gpu);
            assert_eq!(id, Ok(gpu.map_or("cpu".into(), |gpu| gpu.id)));
        }
        Ok("cpu-check") => assert_eq!(id, Ok("cpu-check".into())),
        Ok("abacus") => assert_error(id, &["`abacus`"]),
        _ => {}
    }
}

const TARGETS: &[(&str, &str)] = &[
    #[cfg(feature = "cuda")]
    ("CUDA:sm_80", "__global__"),
    #[cfg(feature = "wgpu")]
    ("wgsl", "@compute"),
    #[cfg(feature = "wgpu")]
    ("wgsl:baseline", "@compute"),
];

#[test]
fn an_inspector_gives_code_without_a_device() -> Result<()> {
    for (target, keyword) in TARGETS {
        let inspector = Inspector::new(target)?;
        let client = inspector.client();
        let sums = added(client, &added(client, &filled(client, 1 << 24, 1)?, 1)?, 2)?;
        client.sync()?;
        assert_error(client.download(&sums), &["inspector"]);
        let [fill, add] = &inspector.kernels()[..] else { panic!("expected two kernels") };
        assert_eq!([&fill.name, &add.name], ["fill", "add"]);
        assert!(
            add.source.contains(keyword)
                && add.source.contains("amount")
                && add.ir.contains("amount")
        );
    }
    for target in ["metal", "cuda:sm_1", "wgsl:phone"] {
        assert_error(Inspector::new(target), &["there is no device"]);
    }
    Ok(())
}

#[test]
fn the_environment_asks_for_a_dump() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let dump = folder.path().join("dump");
    if in_child(&[("CUBECL_DUMP", dump.as_os_str())]).is_none() {
        filled(&cubecl::client("cpu")?, 1, 1)?;
        return TARGETS
            .iter()
            .try_for_each(|(target, _)| filled(Inspector::new(target)?.client(), 1, 1).map(drop));
    }
    let paths = Vec::from_iter(std::fs::read_dir(dump).unwrap().map(|entry| entry.unwrap().path()));
    assert!(
        paths.iter().all(|path| path.file_name().unwrap().to_string_lossy().starts_with("fill-"))
    );
    let has = |extension| paths.iter().any(|path| path.extension().unwrap() == extension);
    assert_eq!(
        [has("ir"), has("cu"), has("wgsl")],
        [true, cfg!(feature = "cuda"), cfg!(feature = "wgpu")]
    );
    Ok(())
}

#[test]
#[cfg(feature = "wgpu")]
fn a_lost_wgpu_device_is_opened_anew() -> Result<()> {
    if let Err(error) = cubecl::client("wgpu") {
        common::note(format_args!("no device was lost: {error}"));
        return Ok(());
    }
    // The other tests need their device.
    if in_child(&[]).is_some() {
        return Ok(());
    }
    let first = cubecl::client("wgpu")?;
    let old = filled(&first, 2, 1)?;
    cubecl::wgpu::device(&first)?.destroy();
    assert!(matches!(first.sync(), Err(Error::DeviceLost(_))));
    let second = cubecl::client("wgpu")?;
    assert_eq!(second.download(&filled(&second, 2, 7)?)?, [7, 7]);
    assert_error(second.download(&old), &["another device"]);
    assert!(matches!(first.download(&old), Err(Error::DeviceLost(_))));
    Ok(())
}
