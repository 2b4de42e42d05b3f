//! Wheels and `.conda` packages, which are zip files.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::budget::{Budget, MIB, check_member_count};
use super::contents::{Contents, Member, member_path};
use super::window::Window;
use super::{corrupt, tar, unsupported, within};

/// Once a member's facts are known, the rest is inflated for its checksum if it is at most this.
const WORTH_FINISHING: u64 = 4 * MIB;

struct Entry {
    path: String,
    start: u64,
    is_deflated: bool,
    packed_size: u64,
    size: u64,
    checksum: u32,
}

pub fn read(
    file: &Path,
    contents: &mut Contents,
    budget: &Budget<'_>,
    threads: usize,
) -> io::Result<()> {
    let mut entries = list(file, budget)?;
    let tarball = |prefix| {
        entries.iter().find(|Entry { path, .. }| {
            path.starts_with(prefix) && path.ends_with(".tar.zst") && !path.contains('/')
        })
    };
    match (tarball("info-"), tarball("pkg-")) {
        (None, None) => {}
        (Some(info), Some(payload)) => {
            return [info, payload].into_iter().try_for_each(|entry| {
                let open = || -> io::Result<Box<dyn Read>> {
                    Ok(Box::new(zstd::Decoder::new(entry.open(file)?)?))
                };
                tar::read(&open, contents, budget).map_err(within(&entry.path))
            });
        }
        _ => return Err(corrupt("it lacks one of info-*.tar.zst and pkg-*.tar.zst")),
    }

    // Largest first, so that the threads finish together.
    entries.sort_by_key(|entry| Reverse(entry.size));
    // Wheels hold copies in place of links. Identical copies of a large member are read only once.
    let mut originals = Vec::new();
    let mut seen = HashMap::new();
    let mut places = Vec::new();
    for entry in &entries {
        let unless_large = (entry.size <= WORTH_FINISHING).then_some(places.len());
        let key = (entry.size, entry.packed_size, entry.checksum, unless_large);
        places.push(*seen.entry(key).or_insert_with(|| {
            originals.push(entry);
            originals.len() - 1
        }));
    }
    let members = base::parallel::map(&originals, threads, |entry| {
        entry.read(file, budget).map_err(within(&entry.path))
    });
    let members = members.into_iter().collect::<io::Result<Vec<_>>>()?;
    for (entry, place) in entries.into_iter().zip(places) {
        contents.add(entry.path, members[place].clone());
    }
    Ok(())
}

fn list(file: &Path, budget: &Budget<'_>) -> io::Result<Vec<Entry>> {
    let unreadable =
        |error: ZipError| corrupt(format!("its zip directory is unreadable ({error})"));
    let reader = BufReader::with_capacity(1024, File::open(file)?);
    let mut archive = ZipArchive::new(reader).map_err(unreadable)?;
    check_member_count(archive.len() as u64)?;
    if archive.has_duplicate_names() {
        return Err(corrupt("two of its members have the same name"));
    }
    let mut entries = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index).map_err(unreadable)?;
        let path = member_path(member.name_raw(), budget)?;
        budget.admit(member.size())?;
        let is_deflated = member.compression() == CompressionMethod::DEFLATE;
        if member.encrypted() || !(is_deflated || member.compression() == CompressionMethod::STORE)
        {
            return Err(unsupported(format!(
                "{path} is encrypted, or packed by another method than deflate"
            )));
        }
        entries.push(Entry {
            start: member.data_start().ok_or_else(|| corrupt(format!("{path} has no data")))?,
            path,
            is_deflated,
            packed_size: member.compressed_size(),
            size: member.size(),
            checksum: member.crc32(),
        });
    }
    Ok(entries)
}

impl Entry {
    /// A stream with a file handle of its own, so that threads do not wait for each other.
    fn open(&self, file: &Path) -> io::Result<Checked> {
        let mut file = File::open(file)?;
        file.seek(SeekFrom::Start(self.start))?;
        let packed = file.take(self.packed_size);
        let stream: Box<dyn Read> =
            if self.is_deflated { Box::new(DeflateDecoder::new(packed)) } else { Box::new(packed) };
        Ok(Checked { stream: CrcReader::new(stream), left: self.size, checksum: self.checksum })
    }

    fn read(&self, file: &Path, budget: &Budget<'_>) -> io::Result<Member> {
        let open =
            || -> io::Result<Box<dyn Read + '_>> { Ok(Box::new(budget.meter(self.open(file)?))) };
        let mut window = Window::new(open()?, &open, self.size);
        let member = Member::read(&self.path, &mut window, budget)?;
        window.finish_within(WORTH_FINISHING)?;
        Ok(member)
    }
}

/// Fails if a member is not what the zip directory says.
struct Checked {
    stream: CrcReader<Box<dyn Read>>,
    left: u64,
    checksum: u32,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        let left = self.left.checked_sub(length as u64);
        self.left = left.ok_or_else(|| corrupt("it inflates past its stated size"))?;
        let has_ended = length == 0 && !buffer.is_empty();
        if has_ended && (self.left > 0 || self.stream.crc().sum() != self.checksum) {
            return Err(corrupt("its size or checksum is wrong"));
        }
        Ok(length)
    }
}
