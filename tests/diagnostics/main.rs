//! What rustc says in a user's crate: the right error for a mistake, and nothing for right code.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// A crate that depends on `cubecl` alone, with these files.
fn user_crate(name: &str, edition: u32, files: &[(String, String)]) -> PathBuf {
    let (root, folder) =
        (env!("CARGO_MANIFEST_DIR"), Path::new(env!("CARGO_TARGET_TMPDIR")).join(name));
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(folder.join("src/bin")).unwrap();
    let manifest = format!(
        "[workspace]\n[package]\nname = '{name}'\nedition = '{edition}'\n\
         [dependencies]\ncubecl = {{ path = {root:?}, default-features = false }}\n\
         [profile.dev]\ndebug = false\n"
    );
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::copy(Path::new(root).join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
    files.iter().for_each(|(path, text)| fs::write(folder.join(path), text).unwrap());
    folder
}

fn cargo(folder: &Path, args: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO"));
    command.args(args).args(["--offline", "--quiet", "--color=never"]).current_dir(folder);
    command.env("CARGO_TARGET_DIR", folder.with_file_name("user-target")).output().unwrap()
}

/// One mistake of `mistakes.txt`.
struct Mistake<'a> {
    path: String,
    source: String,
    token: &'a str,
    cause: &'a str,
    is_only_error: bool,
}

impl<'a> Mistake<'a> {
    fn parse(section: &'a str) -> Self {
        let (name, body) = section.split_once('\n').unwrap();
        let (code, expectation) = body.trim_end().rsplit_once('\n').unwrap();
        let (kind, expectation) = expectation.split_once(' ').unwrap();
        let (token, cause) = expectation.split_once(" says ").unwrap();
        let source = format!("use cubecl::prelude::*;\n{code}\nfn main() {{}}\n");
        Self {
            path: format!("src/bin/{name}.rs"),
            source,
            token,
            cause,
            is_only_error: kind == "only:",
        }
    }

    fn check(&self, errors: &[&str]) -> Result<(), String> {
        let arrow = format!("--> {}:", self.path);
        let own = Vec::from_iter(errors.iter().filter(|error| error.contains(&arrow)));
        let first = own.first().ok_or(format!("{} compiles", self.path))?;
        let position = first.split_once("--> ").unwrap().1.lines().next().unwrap();
        let mut numbers = position.rsplit(':').map(|number| number.parse::<usize>().unwrap() - 1);
        let (column, line) = (numbers.next().unwrap(), numbers.next().unwrap());
        let at_token = position.starts_with(&self.path)
            && self.source.lines().nth(line).unwrap()[column..].starts_with(self.token);
        if at_token && first.contains(self.cause) && (own.len() == 1 || !self.is_only_error) {
            return Ok(());
        }
        Err(format!(
            "{}: expected {:?} at `{}`, in {} errors:\nerror{first}",
            self.path,
            self.cause,
            self.token,
            own.len()
        ))
    }
}

#[test]
fn the_first_error_is_at_the_users_token_and_names_the_cause() {
    let mistakes =
        Vec::from_iter(include_str!("mistakes.txt").split("\n== ").skip(1).map(Mistake::parse));
    let files = Vec::from_iter(
        mistakes.iter().map(|mistake| (mistake.path.clone(), mistake.source.clone())),
    );
    let output = cargo(&user_crate("mistakes", 2024, &files), &["check", "--bins", "--keep-going"]);
    let text = format!("\n{}", String::from_utf8_lossy(&output.stderr));
    assert!(!text.contains("panicked"), "{text}");
    let errors =
        text.split("\nerror").skip(1).map(|error| error.split("\nwarning").next().unwrap());
    let errors = Vec::from_iter(errors);
    let wrong = Vec::from_iter(mistakes.iter().filter_map(|mistake| mistake.check(&errors).err()));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn generated_code_is_quiet_and_crosses_crates() {
    let files = [
        ("src/lib.rs", include_str!("quiet/library.rs")),
        ("src/bin/caller.rs", include_str!("quiet/caller.rs")),
    ];
    let has_clippy = Command::new(env!("CARGO"))
        .args(["clippy", "--version"])
        .output()
        .unwrap()
        .status
        .success();
    if !has_clippy {
        std::io::Write::write_all(
            &mut std::io::stderr(),
            b"clippy is missing, so only rustc's lints ran\n",
        )
        .unwrap();
    }
    for edition in [2021, 2024] {
        let folder =
            user_crate("quiet", edition, &files.map(|(path, text)| (path.into(), text.into())));
        let output = cargo(&folder, &[if has_clippy { "clippy" } else { "check" }]);
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
