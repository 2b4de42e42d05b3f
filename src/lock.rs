//! Locks that make runs take turns. The system releases them when a run ends, however it ends.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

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
