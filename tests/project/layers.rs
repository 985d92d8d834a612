//! Dependencies between the crates point one way.

use std::process::Command;

const BACK_ENDS: &[&str] = &["cubecl-cpu", "cubecl-cuda", "cubecl-wgpu"];
const KERNEL_CRATES: &[&str] = &["cubecl-matmul", "cubecl-random", "cubecl-reduce"];

/// Which of the project's crates `user` may depend on.
fn may_use(user: &str, used: &str) -> bool {
    match user {
        "cubecl-ir" | "cubecl-macros" => false,
        "cubecl-runtime" => used == "cubecl-ir",
        _ if BACK_ENDS.contains(&user) => matches!(used, "cubecl-ir" | "cubecl-runtime"),
        "cubecl-dlpack" => used == "cubecl-runtime",
        "cubecl-core" => matches!(used, "cubecl-ir" | "cubecl-macros" | "cubecl-runtime"),
        "cubecl-std" => matches!(used, "cubecl-runtime" | "cubecl-core"),
        _ if KERNEL_CRATES.contains(&user) => used == "cubecl-std" || may_use("cubecl-std", used),
        "cubecl-tensor" => KERNEL_CRATES.contains(&used) || may_use("cubecl-matmul", used),
        "cubecl" => used != "cubecl-ir",
        // Any other member, such as the fuzzer, stands where users do.
        _ => used == "cubecl",
    }
}

/// Each member of the workspace with each crate that it names, under any feature, outside tests.
fn dependencies() -> Vec<(String, String)> {
    let arguments = "tree --workspace --all-features --locked --edges=no-dev --depth=1 --no-dedupe \
                     --prefix=depth";
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(arguments.split(' ')).current_dir(crate::ROOT).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let (tree, mut user, mut edges) = (String::from_utf8(output.stdout).unwrap(), "", Vec::new());
    for (entry, _version) in tree.lines().filter_map(|line| line.split_once(' ')) {
        match entry.split_at(1) {
            ("0", name) => user = name,
            (_, name) => edges.push((user.into(), name.into())),
        }
    }
    assert!(edges.contains(&("cubecl-core".into(), "cubecl-ir".into())), "cannot read {tree}");
    edges
}

#[test]
fn each_crate_depends_only_on_the_layers_below_it() {
    let mut wrong = dependencies();
    wrong.retain(|(user, used)| match used.as_str() {
        "cudarc" => user != "cubecl-cuda",
        "wgpu" | "naga" => user != "cubecl-wgpu",
        _ => used.starts_with("cubecl") && !may_use(user, used),
    });
    assert!(wrong.is_empty(), "see docs/architecture.md; these may not use those: {wrong:?}");
}
