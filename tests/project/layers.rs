//! Dependencies point one way, between the crates and within the runtime.

use std::path::Path;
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
        "cubecl-tiles" => used == "cubecl-std" || may_use("cubecl-std", used),
        _ if KERNEL_CRATES.contains(&user) => {
            used == "cubecl-tiles" || may_use("cubecl-tiles", used)
        }
        "cubecl-attention" => used == "cubecl-random" || may_use("cubecl-random", used),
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
    // The tests' own helpers reach below the public crate.
    wrong.retain(|(user, _)| user != "common");
    wrong.retain(|(user, used)| match used.as_str() {
        "cudarc" => user != "cubecl-cuda",
        "wgpu" | "naga" => user != "cubecl-wgpu",
        _ => used.starts_with("cubecl") && !may_use(user, used),
    });
    assert!(wrong.is_empty(), "see docs/architecture.md; these may not use those: {wrong:?}");
}

/// The first segment of each path that some code starts at its crate's root, comments apart.
fn roots_named(source: &str) -> Vec<String> {
    let lines = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = String::from_iter(lines).replace("super::super::", "crate::");
    let first_word = |path: &str| {
        path.trim().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect::<String>()
    };
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split("};").take(1).flat_map(|list| list.split(',')).collect(),
        None => vec![rest],
    });
    paths.filter(|path| !path.trim().is_empty()).map(first_word).collect()
}

#[test]
fn the_runtimes_backend_module_is_a_leaf() {
    const PLAIN_DATA: &[&str] = &["DeviceInfo", "Error", "KernelReport", "Result"];
    let mut named = Vec::new();
    for entry in Path::new(crate::ROOT).join("cubecl-runtime/src/backend").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let source = std::fs::read_to_string(&path).unwrap();
        let is_top = path.ends_with("mod.rs");
        let source = if is_top { source.replace("super::", "crate::") } else { source };
        named.extend(roots_named(&source));
    }
    assert!(named.iter().any(|name| name == "DeviceInfo"), "cannot read the imports: {named:?}");
    named.retain(|name| !PLAIN_DATA.contains(&name.as_str()));
    assert!(named.is_empty(), "`backend` may not use {named:?}; move that code to `interop`");
}
