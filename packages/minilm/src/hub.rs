//! Finds a model's folder, and downloads it if need be.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use tempfile::NamedTempFile;
use ureq::tls::{RootCerts, TlsConfig};

use crate::{Error, Model, Result};

/// A server of models, and the folder that keeps what came from it.
#[derive(Clone, Debug)]
pub struct Hub {
    /// Such as `https://huggingface.co`.
    pub endpoint: String,
    /// It gets a folder for each model.
    pub cache: PathBuf,
}

impl Hub {
    /// The model that this package is named after.
    pub const MINILM: &str = "sentence-transformers/all-MiniLM-L6-v2";

    /// Hugging Face or `HF_ENDPOINT`, with `cubecl-models` in `XDG_CACHE_HOME` or `~/.cache`.
    pub fn from_env() -> Self {
        let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let caches = setting("XDG_CACHE_HOME").map(PathBuf::from);
        let caches = caches.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
        let endpoint = setting("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        Self { endpoint, cache: caches.join("cubecl-models") }
    }

    /// `model` itself if it is a folder. Otherwise it is a name such as [`Hub::MINILM`], and the
    /// files that the cache lacks are downloaded.
    pub fn folder(&self, model: &str) -> Result<PathBuf> {
        if Path::new(model).is_dir() {
            return Ok(model.into());
        }
        let is_word = |word: &str| {
            word.starts_with(|letter: char| letter.is_ascii_alphanumeric())
                && word
                    .chars()
                    .all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        if !model.split_once('/').is_some_and(|(owner, name)| is_word(owner) && is_word(name)) {
            return Err(Error::Name(model.into()));
        }
        let (folder, endpoint) = (self.cache.join(model), self.endpoint.trim_end_matches('/'));
        for file in Model::FILES.into_iter().filter(|file| !folder.join(file).exists()) {
            download(&format!("{endpoint}/{model}/resolve/main/{file}"), &folder.join(file))?;
        }
        Ok(folder)
    }
}

/// The file appears whole or not at all.
fn download(url: &str, path: &Path) -> Result<()> {
    let failed = |cause: String| Error::Download { url: url.into(), cause };
    let unwritable = |cause| Error::File { path: path.into(), cause };
    #[allow(deprecated, reason = "the provider that replaces it is a far longer build of C")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let config = ureq::config::Config::builder()
        .tls_config(tls.unversioned_rustls_crypto_provider(provider).build())
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(300)))
        .timeout_recv_body(Some(Duration::from_hours(1)));
    let response = config.build().new_agent().get(url).call().map_err(|error| match error {
        // Hugging Face answers 401 for a model that does not exist.
        ureq::Error::StatusCode(status @ (401 | 403 | 404)) => {
            failed(format!("no public model of that name has this file (status {status})"))
        }
        error => failed(error.to_string()),
    })?;
    eprintln!("downloading {url}");
    let folder = path.parent().unwrap_or(path);
    let file = fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder));
    let mut file = file.map_err(unwritable)?;
    let copied = io::copy(&mut response.into_body().into_reader(), &mut file);
    copied.map_err(|error| failed(error.to_string()))?;
    file.persist(path).map(drop).map_err(|error| unwritable(error.error))
}
