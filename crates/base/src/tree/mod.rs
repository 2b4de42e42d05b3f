//! The files of one repo, as the core sees them. [`Folder`] is the only reader of the disk.

mod revision;
mod walk;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::finding::{Finding, Severity};
use crate::git;
use crate::path::{folder_of, name_of};
use crate::rules::checkout::FILE_LEFT_OUT;
use crate::rules::input::{ENCODING, INVALID_PATH, IO, LIMIT};

pub use revision::Revision;

pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// Paths are relative to the repo's root, with `/` between folders.
pub trait Tree: Sync {
    /// A file's bytes, or `None` if there is no such file. One that is left out is a fault.
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>, Finding>;

    /// Every file, sorted. Builds, environments and nested repos are left out.
    fn files(&self) -> Cow<'_, [String]>;

    /// The symlinks to files, which `files` leaves out.
    fn links(&self) -> &[Link] {
        &[]
    }

    /// The repository that has the files' history, if there is one.
    fn git(&self) -> Option<git::Git> {
        None
    }

    /// The tracked files that a sparse checkout leaves out, sorted. They exist, but are unknown.
    fn left_out(&self) -> &[String] {
        &[]
    }

    fn is_left_out(&self, path: &str) -> bool {
        self.left_out().binary_search_by(|own| own.as_str().cmp(path)).is_ok()
    }

    /// Whether there is such a file, even one that is left out.
    fn has(&self, path: &str) -> bool {
        self.is_left_out(path) || self.bytes(path).is_ok_and(|bytes| bytes.is_some())
    }

    /// A file's text, or `None` if there is no such file.
    fn read(&self, path: &str) -> Result<Option<String>, Finding> {
        self.bytes(path)?.map(|bytes| decode(bytes, path)).transpose()
    }

    /// As `read`, for a caller that has nothing to do if the file is absent or left out.
    fn read_if_known(&self, path: &str) -> Result<Option<String>, Finding> {
        if self.is_left_out(path) { Ok(None) } else { self.read(path) }
    }

    /// The text of a file that is only searched, and so may be in any encoding.
    fn scan(&self, path: &str) -> Option<String> {
        // The strict conversion is many times faster, and nearly every file passes it.
        let text = String::from_utf8(self.bytes(path).ok()??);
        Some(text.unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    /// The files whose name `wanted` accepts.
    fn find(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
        self.files().iter().filter(|path| wanted(name_of(path))).cloned().collect()
    }

    /// The files that are directly in a folder.
    fn list(&self, folder: &str) -> Vec<String> {
        self.files().iter().filter(|path| folder_of(path) == folder).cloned().collect()
    }
}

pub struct Link {
    pub path: String,
    /// `None` if the file is outside the repo.
    pub target: Option<String>,
}

pub struct Folder {
    root: PathBuf,
    files: Arc<OnceLock<walk::Listing>>,
    left_out: Vec<String>,
    /// If set, no other path exists. Sorted.
    tracked: Option<Vec<String>>,
}

impl Folder {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into(), files: Arc::default(), left_out: Vec::new(), tracked: None }
    }

    /// A user's checkout, which may be a sparse one.
    pub fn checkout(root: impl Into<PathBuf>) -> Result<Self, Finding> {
        Self::new(root).into_checkout()
    }

    pub fn into_checkout(self) -> Result<Self, Finding> {
        Ok(Self { left_out: git::left_out(&self.root)?, ..self })
    }

    /// The folder as a commit would have it: without the files that git does not track.
    pub fn only_tracked(self) -> Result<Self, Finding> {
        let Some(git) = git::Git::around(&self.root)? else { return Ok(self) };
        let tracked = git.tracked(&[])?;
        let files = Arc::new(walk::among(&self.root, &tracked).into());
        Ok(Self { files, tracked: Some(tracked), ..self })
    }

    /// Below a tracked symlink or a submodule, git tracks only the way there.
    fn is_untracked(&self, path: &str) -> bool {
        let Some(tracked) = &self.tracked else { return false };
        let mut ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
        !ends.any(|end| tracked.binary_search_by(|own| own.as_str().cmp(&path[..end])).is_ok())
    }

    /// Lists the files of these folders on another thread. It skips those that have been dropped.
    pub fn list_in_background(folders: &[Self]) {
        let pending: Vec<_> = folders
            .iter()
            .map(|folder| (folder.root.clone(), Arc::downgrade(&folder.files)))
            .collect();
        // If the system refuses a thread, each folder is listed when it is first needed.
        _ = std::thread::Builder::new().spawn(move || {
            for (root, files) in pending {
                if let Some(files) = files.upgrade() {
                    files.get_or_init(|| walk::list(&root));
                }
            }
        });
    }

    fn listing(&self) -> &walk::Listing {
        self.files.get_or_init(|| walk::list(&self.root))
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where writing to `path` would land, symlinks followed. Refused if that is outside the folder.
    pub fn destination(&self, path: &str) -> Result<PathBuf, Finding> {
        let Ok(root) = self.root.canonicalize() else { return Ok(self.root.join(path)) };
        let mut landing = root.clone();
        for part in path.split('/') {
            landing.push(part);
            if landing.is_symlink() {
                let inside = |target: &PathBuf| {
                    target.starts_with(&root) && !target.starts_with(root.join(".git"))
                };
                landing = landing.canonicalize().ok().filter(inside).ok_or_else(|| {
                    Finding::new(
                        INVALID_PATH,
                        format!("`{part}` is a symlink that leaves the checkout, or leads nowhere"),
                    )
                    .help("replace the link with the file or folder itself")
                    .in_file(path, None)
                })?;
            }
        }
        Ok(landing)
    }
}

impl Tree for Folder {
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>, Finding> {
        if self.is_left_out(path) {
            let finding = Finding::new(
                FILE_LEFT_OUT,
                "this file is needed, and the sparse checkout leaves it out",
            );
            let finding =
                finding.severity(Severity::Error).help("include it with `git sparse-checkout add`");
            return Err(finding.in_file(path, None));
        }
        if self.is_untracked(path) {
            return Ok(None);
        }
        read_bytes(&self.root.join(path), path, false)
    }

    fn left_out(&self) -> &[String] {
        &self.left_out
    }

    fn files(&self) -> Cow<'_, [String]> {
        Cow::Borrowed(&self.listing().files)
    }

    fn links(&self) -> &[Link] {
        &self.listing().links
    }

    fn git(&self) -> Option<git::Git> {
        git::Git::around(&self.root).ok()?
    }

    fn list(&self, folder: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut paths: Vec<_> = names
            .map(|name| if folder.is_empty() { name } else { format!("{folder}/{name}") })
            .filter(|path| !self.is_untracked(path))
            .collect();
        paths.extend(self.left_out.iter().filter(|path| folder_of(path) == folder).cloned());
        paths.sort();
        paths
    }
}

/// Reads a UTF-8 file that the user named, or `None` if it does not exist. It may be a pipe, as
/// the shell's `<(...)` is. Findings call the file `shown`.
pub fn read_text(path: &Path, shown: &str) -> Result<Option<String>, Finding> {
    let is_shell_pipe = path.starts_with("/dev") || path.starts_with("/proc");
    read_bytes(path, shown, is_shell_pipe)?.map(|bytes| decode(bytes, shown)).transpose()
}

pub fn read_bytes(path: &Path, shown: &str, may_be_pipe: bool) -> Result<Option<Vec<u8>>, Finding> {
    let read = || {
        let metadata = std::fs::metadata(path)?;
        // Opening a FIFO would wait for a writer.
        if !metadata.is_file() && !metadata.is_dir() && !may_be_pipe {
            return Err(io::Error::other("it is a pipe, a socket or a device, and not a file"));
        }
        let mut bytes = Vec::with_capacity(metadata.len().min(MAX_FILE_BYTES) as usize + 1);
        std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    match read() {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => {
            Err(Finding::new(IO, format!("cannot read the file: {error}")).in_file(shown, None))
        }
    }
}

/// Checks that `bytes` are UTF-8 text of a size that the tool reads.
pub fn decode(bytes: Vec<u8>, shown: &str) -> Result<String, Finding> {
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let message = format!("the file is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(Finding::new(LIMIT, message)
            .help("check that this is the right file")
            .in_file(shown, None));
    }
    let refuse = |what: &str, line| {
        Finding::new(ENCODING, format!("the file is {what}"))
            .help("save it as UTF-8")
            .in_file(shown, line)
    };
    if matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..]) {
        return Err(refuse("UTF-16 or UTF-32, not UTF-8", 1));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        refuse(
            "not UTF-8: this line is in another encoding, such as Latin-1",
            valid.split(|byte| *byte == b'\n').count(),
        )
    })
}

/// Files held in memory, by path.
impl Tree for BTreeMap<String, String> {
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>, Finding> {
        Ok(self.get(path).map(|text| text.clone().into_bytes()))
    }

    fn files(&self) -> Cow<'_, [String]> {
        self.keys().cloned().collect()
    }
}
