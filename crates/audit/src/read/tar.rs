//! The tar streams of conda packages.

use std::cell::Cell;
use std::io::{self, Read};

use tar::{Archive, Entry, EntryType};

use super::budget::{Budget, MIB, past_limit};
use super::contents::{Contents, Member, member_path};
use super::window::Window;
use super::{Open, corrupt, printable, unsupported, within};

/// The tar crate holds a member's extended headers in memory, however long they claim to be.
const MAX_HEADER_MIB: u64 = 1;

/// Fails once more is read than `allowance` holds.
struct Rationed<'a, R> {
    stream: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        let too_long = || past_limit(format!("{MAX_HEADER_MIB} MiB for a member's headers"));
        self.allowance.set(left.ok_or_else(too_long)?);
        Ok(length)
    }
}

pub fn read(open: Open<'_>, contents: &mut Contents, budget: &Budget<'_>) -> io::Result<()> {
    let allowance = Cell::new(MAX_HEADER_MIB * MIB);
    let mut archive =
        Archive::new(Rationed { stream: budget.meter(open()?), allowance: &allowance });
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = member_path(&entry.path_bytes(), budget)?;
        budget.admit(entry.size())?;
        allowance.set(u64::MAX);
        let member = read_member(&mut entry, &path, open, budget).map_err(within(&path))?;
        contents.add(path, member);
        allowance.set(MAX_HEADER_MIB * MIB);
    }
    // The checksums come after the last member.
    io::copy(&mut archive.into_inner().stream, &mut io::sink()).map(drop)
}

fn read_member(
    entry: &mut Entry<'_, impl Read>,
    path: &str,
    open: Open<'_>,
    budget: &Budget<'_>,
) -> io::Result<Member> {
    let (start, size) = (entry.raw_file_position(), entry.size());
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    let member = match entry.header().entry_type() {
        EntryType::Regular | EntryType::Continuous => {
            let reopen = || -> io::Result<Box<dyn Read + '_>> {
                let mut stream = budget.meter(open()?);
                io::copy(&mut stream.by_ref().take(start), &mut io::sink())?;
                Ok(Box::new(stream.take(size)))
            };
            Member::read(path, &mut Window::new(Box::new(&mut *entry), &reopen, size), budget)?
        }
        EntryType::Symlink => Member::Link(printable(&target)),
        // A hard link names its target from the root.
        EntryType::Link => {
            Member::Link("../".repeat(path.matches('/').count()) + &member_path(&target, budget)?)
        }
        EntryType::GNUSparse => return Err(unsupported("it is a sparse file")),
        _ => Member::Other,
    };
    if let Member::Link(target) = &member {
        budget.keep(target)?;
    }
    io::copy(entry, &mut io::sink()).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => corrupt("the data ends early"),
        _ => error,
    })?;
    Ok(member)
}
