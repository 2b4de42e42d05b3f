//! Reads artifacts as streams. Nothing is written to disk, loaded or run.

mod budget;
mod contents;
mod elf;
mod folder;
mod metadata;
mod tar;
mod window;
mod zip;

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use bzip2::bufread::MultiBzDecoder;

use base::finding::Finding;
use base::path::name_of;
use base::rules::input::{BAD_ARTIFACT, IO};

use crate::artifact::Artifact;
use budget::Budget;
use contents::{Contents, Member};

/// Opens a stream at its start. It may be called again, to read the stream once more.
type Open<'a> = &'a dyn Fn() -> io::Result<Box<dyn Read + 'a>>;

/// How far [`read_all`] has come, for another thread to show.
#[derive(Default)]
pub struct Progress {
    pub artifacts: AtomicUsize,
    pub finished: AtomicUsize,
    pub bytes: AtomicU64,
}

enum Input {
    File(PathBuf),
    Folder(folder::Listing),
}

/// Reads each of `paths`, and the packages in those that are folders, in the order given.
pub fn read_all(paths: &[PathBuf], progress: &Progress) -> Vec<Result<Artifact, Finding>> {
    let mut inputs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            inputs.push(Ok(Input::File(path.clone())));
            continue;
        }
        match folder::Listing::of(path) {
            Ok(mut listing) => {
                inputs.extend(listing.take_packages().into_iter().map(Input::File).map(Ok));
                inputs.push(Ok(Input::Folder(listing)));
            }
            Err(error) => inputs.push(Err(explain(path, &error))),
        }
    }
    // A folder of archives seldom holds anything else, so the progress does not count it.
    let counts = |input: &Result<Input, Finding>| !matches!(input, Ok(Input::Folder(listing)) if listing.held_packages);
    progress.artifacts.store(inputs.iter().filter(|input| counts(input)).count(), Relaxed);

    let cores = base::parallel::cores();
    // At least two, so that one large archive among small ones is not left to a single core.
    let threads_each = (cores / inputs.len().max(1)).max(2);
    let results = base::parallel::map(&inputs, cores, |input| {
        let budget = Budget::new(&progress.bytes);
        let result = match input {
            Ok(Input::File(path)) => read_file(path, &budget, threads_each)
                .map_err(|error| explain(path, &error))
                .map(Some),
            Ok(Input::Folder(listing)) => {
                listing.read(&budget, threads_each).map_err(|error| explain(&listing.root, &error))
            }
            Err(finding) => Err(finding.clone()),
        };
        progress.finished.fetch_add(counts(input).into(), Relaxed);
        result
    });
    results.into_iter().filter_map(Result::transpose).collect()
}

fn read_file(path: &Path, budget: &Budget<'_>, threads: usize) -> io::Result<Artifact> {
    // Opening a pipe would wait for ever.
    let status = std::fs::metadata(path)?;
    if !status.is_file() {
        return Err(unsupported("it is neither a regular file nor a folder"));
    }
    let mut magic = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut magic)?;
    let mut contents = Contents::default();
    match magic.as_slice() {
        [b'P', b'K', ..] => zip::read(path, &mut contents, budget, threads)?,
        [b'B', b'Z', b'h', ..] => {
            let open = || -> io::Result<Box<dyn Read>> {
                Ok(Box::new(MultiBzDecoder::new(BufReader::new(File::open(path)?))))
            };
            tar::read(&open, &mut contents, budget)?;
        }
        elf::MAGIC => {
            let name = printable(path.file_name().unwrap_or_default().as_encoded_bytes());
            budget.admit(status.len())?;
            match folder::read_member(path, &name, budget)? {
                Member::Other => return Err(unsupported("it is not a program or shared library")),
                member => contents.add(name, member),
            }
            return contents.into_artifact(path);
        }
        [] => return Err(corrupt("it is empty")),
        _ => return Err(unsupported("it is not a wheel, a conda package or an ELF file")),
    }
    let artifact = contents.into_artifact(path)?;
    if artifact.metadata.is_none() {
        return Err(unsupported("it has no info/index.json, and no single .dist-info/METADATA"));
    }
    Ok(artifact)
}

fn explain(path: &Path, error: &io::Error) -> Finding {
    let (rule, help) = match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::PermissionDenied => {
            (IO, "check the path and its permissions")
        }
        ErrorKind::Unsupported => (
            BAD_ARTIFACT,
            "give a wheel, a .conda or .tar.bz2 package, a folder or an ELF file, for x86_64 or aarch64",
        ),
        ErrorKind::QuotaExceeded => (
            BAD_ARTIFACT,
            "if the artifact is intact, unpack it and audit its ELF files one by one",
        ),
        _ => (BAD_ARTIFACT, "it is truncated or corrupt: download or build it again"),
    };
    let shown = shown(path);
    let cause = printable(error.to_string().as_bytes());
    let message = format!("cannot audit {}: {cause}", name_of(shown.trim_end_matches('/')));
    Finding::new(rule, message).help(help).in_file(&shown, None)
}

fn corrupt(cause: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause.into())
}

fn unsupported(cause: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::Unsupported, cause.into())
}

/// Names the member that an error is about.
fn within(member: &str) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{member}: {error}"))
}

/// Text from an artifact, with control characters escaped so that it is safe to print.
fn printable(bytes: &[u8]) -> String {
    let mut text = String::new();
    for c in String::from_utf8_lossy(bytes).chars() {
        if c.is_control() { text.extend(c.escape_default()) } else { text.push(c) }
    }
    text
}

fn shown(path: &Path) -> String {
    printable(path.as_os_str().as_encoded_bytes())
}
