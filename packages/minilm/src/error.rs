//! The one error type.

use std::path::PathBuf;

/// The result of anything here.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// What went wrong.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder is missing, or cannot be read or written.
    #[error("cannot use {}: {cause}", path.display())]
    File {
        /// Which one.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A file does not hold what it should.
    #[error("{} is damaged, or of another kind of model: {cause}", path.display())]
    Damaged {
        /// Which one.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A file did not arrive.
    #[error("cannot download {url}: {cause}")]
    Download {
        /// Where it was asked for.
        url: String,
        /// What happened.
        cause: String,
    },
    /// A model's name is neither a folder's nor a repository's.
    #[error("`{0}` is not a folder, and not a name of the form `owner/model`")]
    Name(String),
    /// The device refused or failed.
    #[error(transparent)]
    Device(#[from] cubecl::Error),
}
