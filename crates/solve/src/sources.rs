//! Where packages come from, and what one run keeps of them.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use jiff::Timestamp;

use base::credentials::redact;
use base::finding::Finding;
use base::rules::input::SOLVER;

use crate::conda::Channels;
use crate::uv::Uv;

/// The channels and indexes of one run. Nothing is opened before a solve needs it.
#[derive(Default)]
pub struct Sources {
    /// Names, URLs or paths. conda-forge if empty.
    pub channels: Vec<String>,
    /// URLs or paths. uv's own if empty.
    pub indexes: Vec<String>,
    /// The folder that a relative path starts from.
    pub folder: PathBuf,
    /// Whatever was published later is not seen.
    pub as_of: Option<Timestamp>,
    pub progress: Progress,
    channels_opened: OnceLock<Result<Channels, Finding>>,
    uv_found: OnceLock<Result<Uv, Finding>>,
}

impl Sources {
    pub fn new(channels: Vec<String>, indexes: Vec<String>, folder: PathBuf) -> Self {
        Self { channels, indexes, folder, ..Self::default() }
    }

    pub(crate) fn conda(&self) -> Result<&Channels, Finding> {
        let opened =
            self.channels_opened.get_or_init(|| Channels::open(&self.channels, &self.folder));
        opened.as_ref().map_err(Finding::clone)
    }

    pub(crate) fn uv(&self) -> Result<&Uv, Finding> {
        let found = self.uv_found.get_or_init(|| Uv::find(&self.indexes, &self.folder));
        found.as_ref().map_err(Finding::clone)
    }
}

/// How far a run is, for another thread to show.
#[derive(Default)]
pub struct Progress {
    stage: Mutex<String>,
    done: AtomicUsize,
    total: AtomicUsize,
}

impl Progress {
    pub(crate) fn begin(&self, stage: &str, total: usize) {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = stage.to_owned();
        self.done.store(0, Ordering::Relaxed);
        self.total.store(total, Ordering::Relaxed);
    }

    pub(crate) fn advance(&self) {
        self.done.fetch_add(1, Ordering::Relaxed);
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let stage = self.stage.lock().unwrap_or_else(PoisonError::into_inner);
        let [done, total] = [&self.done, &self.total].map(|count| count.load(Ordering::Relaxed));
        write!(f, "{stage}: {done} of {total}")
    }
}

/// A fault that leaves the question open, so that it must never read as `unsolvable`.
pub(crate) fn fault(message: impl AsRef<str>, help: &str) -> Finding {
    Finding::new(SOLVER, redact(message.as_ref())).help(help)
}
