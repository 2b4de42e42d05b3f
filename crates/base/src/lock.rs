//! Locks that make runs take turns. The system releases them when a run ends, however it ends.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

use crate::finding::Finding;
use crate::rules::input::IO;

const PATIENCE: Duration = Duration::from_secs(120);
const PAUSE: Duration = Duration::from_millis(5);

fn acquire(file: &File, patience: Duration) -> io::Result<()> {
    let deadline = Instant::now() + patience;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(PAUSE),
            Err(TryLockError::WouldBlock) => {
                let cause = format!("another run still uses it after {} s", patience.as_secs());
                return Err(io::Error::new(ErrorKind::TimedOut, cause));
            }
        }
    }
}

/// Locks the file at `path`, which is created if need be. The lock lasts until the file is closed.
pub fn file(path: &Path) -> io::Result<File> {
    let file = fs_err::OpenOptions::new().read(true).append(true).create(true).open(path)?;
    acquire(file.file(), PATIENCE)?;
    Ok(file.into_file())
}

/// Locks those of `folders` that exist, which leaves no lock file among a user's own files.
///
/// Some network file systems cannot lock a folder. There, what protects a file is that it is
/// compared with what was read just before it is replaced.
pub fn folders<'a>(folders: impl IntoIterator<Item = &'a Path>) -> Result<Vec<File>, Finding> {
    // Every run takes its locks in the same order, so that no two wait for each other.
    let sorted: BTreeSet<_> = folders.into_iter().flat_map(Path::canonicalize).collect();
    let mut locks = Vec::new();
    for folder in sorted {
        match File::open(&folder).and_then(|file| acquire(&file, PATIENCE).map(|()| file)) {
            Ok(lock) => locks.push(lock),
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                let message = format!("gave up waiting for {}: {error}", folder.display());
                return Err(Finding::new(IO, message).help("wait for that run, or stop it"));
            }
            Err(_) => {}
        }
    }
    Ok(locks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_ends_and_a_dropped_lock_is_free() {
        let folder = tempfile::tempdir().unwrap();
        let held = folders([folder.path(), &folder.path().join(".")]).unwrap();
        let other = File::open(folder.path()).unwrap();
        assert_eq!(acquire(&other, PAUSE).unwrap_err().kind(), ErrorKind::TimedOut);
        drop(held);
        acquire(&other, PATIENCE).unwrap();
    }
}
