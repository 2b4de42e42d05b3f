//! The limits on one artifact, which bound the time and memory that it can take.

use std::io::{self, ErrorKind, Read};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub const MIB: u64 = 1 << 20;
const MAX_INFLATED_GIB: u64 = 32;
const MAX_MEMBERS: u64 = 250_000;
/// For the member names, link targets, SONAMEs and RPATHs that stay in memory.
const MAX_NAMES_MIB: u64 = 64;
const MAX_PYTHON_MIB: u64 = 64;

pub struct Budget<'a> {
    members: AtomicU64,
    /// The sizes that the members claim, known before they are inflated.
    claimed: AtomicU64,
    inflated: AtomicU64,
    names: AtomicU64,
    python: AtomicU64,
    /// The bytes read from all artifacts.
    progress: &'a AtomicU64,
}

pub fn past_limit(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(ErrorKind::QuotaExceeded, format!("it exceeds the limit of {what}"))
}

pub fn check_member_count(members: u64) -> io::Result<()> {
    if members > MAX_MEMBERS { Err(past_limit(format!("{MAX_MEMBERS} members"))) } else { Ok(()) }
}

/// Adds to a counter, and returns the sum.
fn add(counter: &AtomicU64, amount: u64) -> u64 {
    counter.fetch_add(amount, Relaxed).saturating_add(amount)
}

fn check_inflated(bytes: u64) -> io::Result<()> {
    if bytes > MAX_INFLATED_GIB << 30 {
        return Err(past_limit(format!("{MAX_INFLATED_GIB} GiB of inflated data")));
    }
    Ok(())
}

impl<'a> Budget<'a> {
    pub fn new(progress: &'a AtomicU64) -> Self {
        let zero = AtomicU64::default;
        Self {
            members: zero(),
            claimed: zero(),
            inflated: zero(),
            names: zero(),
            python: zero(),
            progress,
        }
    }

    /// Counts one more member, of `size` bytes when inflated.
    pub fn admit(&self, size: u64) -> io::Result<()> {
        check_member_count(add(&self.members, 1))?;
        check_inflated(add(&self.claimed, size))
    }

    /// Counts a name that is kept.
    pub fn keep(&self, name: &str) -> io::Result<()> {
        if add(&self.names, (size_of::<String>() + name.len()) as u64) > MAX_NAMES_MIB * MIB {
            return Err(past_limit(format!("{MAX_NAMES_MIB} MiB of names")));
        }
        Ok(())
    }

    /// Counts a Python file, and says whether it may stay in memory.
    pub fn has_room_for_python(&self, size: u64) -> bool {
        add(&self.python, size) <= MAX_PYTHON_MIB * MIB
    }

    /// Counts what is really read from `stream`, whatever its members claim.
    pub fn meter<R: Read>(&self, stream: R) -> Metered<'_, R> {
        Metered { stream, budget: self }
    }
}

pub struct Metered<'a, R> {
    stream: R,
    budget: &'a Budget<'a>,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        add(self.budget.progress, length as u64);
        check_inflated(add(&self.budget.inflated, length as u64))?;
        Ok(length)
    }
}
