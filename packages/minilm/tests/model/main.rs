//! The real model against its reference implementation, and what happens to bad files.
//!
//! `CUBECL_DEVICE` narrows the run to one device, and `CUBECL_REQUIRE=wgpu` makes that one a must.

mod hopper;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs, thread};

use minilm::{Hub, Model, Result, rank};
use serde::Deserialize;

/// A row of what `make_reference.py` writes.
#[derive(Deserialize)]
struct Reference {
    sentence: String,
    tokens: Vec<u32>,
    embedding: Vec<f32>,
}

static FOLDER: LazyLock<PathBuf> =
    LazyLock::new(|| Hub::from_env().folder(Hub::MINILM).unwrap_or_else(|error| panic!("{error}")));

fn devices() -> Vec<String> {
    if let Some(name) = env::var("CUBECL_DEVICE").ok().filter(|name| !name.is_empty()) {
        return vec![name];
    }
    let all = cubecl::devices().into_iter().map(|device| device.id);
    let names = Vec::from_iter(all.filter(|name| name != "cpu-check"));
    let needs_wgpu = env::var("CUBECL_REQUIRE").is_ok_and(|required| required.contains("wgpu"));
    assert!(!needs_wgpu || names.iter().any(|name| name.starts_with("wgpu")), "wgpu is missing");
    names
}

#[track_caller]
fn assert_error<T>(result: Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("expected an error with {parts:?}") };
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "expected {parts:?} in: {message}");
}

#[test]
fn embeddings_match_the_reference() -> Result<()> {
    let rows: Vec<Reference> = serde_json::from_str(include_str!("../reference.json")).unwrap();
    for device in devices() {
        let model = Model::load(&cubecl::client(&device)?, &FOLDER)?;
        // The short ones share a batch, with padding. The longest would pad them all to its length.
        let (longest, short) = rows.split_last().unwrap();
        let mut embeddings = model.embed(&Vec::from_iter(short.iter().map(|row| &row.sentence)))?;
        assert_eq!(rank(&embeddings[0], &embeddings[1..])[0].0, 0);
        embeddings.extend(model.embed(&[&longest.sentence])?);
        assert_eq!(embeddings.len(), rows.len());
        for (row, embedding) in rows.iter().zip(&embeddings) {
            assert_eq!(model.tokens(&row.sentence)?, row.tokens);
            let (length, cosine) =
                (dot(embedding, embedding).sqrt(), dot(embedding, &row.embedding));
            println!("{device}: cosine {cosine:.7} for {} tokens", row.tokens.len());
            assert!((length - 1.0).abs() < 1e-5 && cosine >= 0.9999, "{device}: {}", row.sentence);
        }
        assert!(model.embed(&[""; 0])?.is_empty());
    }
    Ok(())
}

fn dot(a: &[f32], b: &[f32]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum()
}

#[test]
fn the_program_ranks_its_input() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_minilm"));
    command.arg("--model").arg(&*FOLDER).arg("a pet").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"taxes\n\nmy dog\n").unwrap();
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(Vec::from_iter(output.lines().map(|line| &line[9..])), ["my dog", "taxes"]);
}

fn replace(path: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(old), "{old} is not in {}", path.display());
    fs::write(path, text.replace(old, new)).unwrap();
}

#[test]
fn a_missing_or_damaged_file_is_named() {
    let (client, folder) = (cubecl::client("cpu").unwrap(), tempfile::tempdir().unwrap());
    let restore = |file| fs::copy(FOLDER.join(file), folder.path().join(file)).unwrap();
    fs::create_dir(folder.path().join("1_Pooling")).unwrap();
    let _sizes = Model::FILES.map(restore);
    let refused = |file, damage: &dyn Fn(&Path), parts: &[&str]| {
        damage(&folder.path().join(file));
        assert_error(
            Model::load(&client, folder.path()).and_then(|model| model.embed(&[""])),
            parts,
        );
        restore(file);
    };
    for file in Model::FILES {
        refused(file, &|path| fs::remove_file(path).unwrap(), &["cannot use", file]);
        let halve = |path: &Path| {
            let file = fs::File::options().write(true).open(path).unwrap();
            file.set_len(file.metadata().unwrap().len() / 2).unwrap();
        };
        refused(file, &halve, &["damaged", file]);
    }
    let edits = [
        ("config.json", "\"gelu\"", "\"relu\"", "`hidden_act` is \"relu\""),
        ("config.json", "1536", "1024", "is [1536, 384], and the config asks for [1024, 384]"),
        (
            "config.json",
            "layers\": 6",
            "layers\": 7",
            "layer.6.attention.self.query.weight` is missing",
        ),
        ("config.json", "heads\": 12", "heads\": 0", "0 heads"),
        ("config.json", "30522", "100", "30522 tokens"),
        ("sentence_bert_config.json", "256", "513", "from 3 to 512"),
        ("1_Pooling/config.json", "true", "false", "pooling_mode_mean_tokens"),
        ("1_Pooling/config.json", "false", "true", "pooling_mode_cls_token"),
        ("modules.json", "models.Normalize", "models.Dense", "Dense\" is not supported"),
    ];
    for (file, old, new, part) in edits {
        refused(file, &|path| replace(path, old, new), &[part]);
    }
    let poison = |path: &Path| {
        let mut bytes = fs::read(path).unwrap();
        let middle = bytes.len() * 3 / 4;
        bytes[middle..middle + 8].fill(0xff);
        fs::write(path, bytes).unwrap();
    };
    refused("model.safetensors", &poison, &["model.safetensors", "not finite"]);
}

/// A hub on this machine that gives these answers in turn.
fn hub(cache: &Path, answers: Vec<&'static str>) -> Hub {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}/", listener.local_addr().unwrap());
    thread::spawn(move || {
        for (answer, stream) in answers.into_iter().zip(listener.incoming()) {
            let mut stream = stream.unwrap();
            BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
            stream.write_all(answer.as_bytes()).unwrap();
        }
    });
    Hub { endpoint, cache: cache.into() }
}

#[test]
fn a_broken_download_leaves_nothing_and_is_taken_up_again() {
    let whole = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}";
    let cut = "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n{";
    let absent = "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n";
    let cache = tempfile::tempdir().unwrap();
    let hub = hub(cache.path(), vec![absent, whole, cut, whole, whole, whole, whole, whole]);
    assert_error(hub.folder("a/b"), &["/a/b/resolve/main/config.json", "no public model"]);
    assert_error(hub.folder("a/b"), &["cannot download", Model::FILES[1]]);
    assert_eq!(fs::read_dir(cache.path().join("a/b")).unwrap().count(), 1);
    // The second time needs no server.
    for _ in 0..2 {
        let folder = hub.folder("a/b").unwrap();
        assert!(Model::FILES.iter().all(|file| fs::read(folder.join(file)).unwrap() == b"{}"));
    }
    for name in ["", "missing", "./missing", "a/b/c", "a/..", "/a"] {
        assert_error(hub.folder(name), &["not a folder"]);
    }
}
