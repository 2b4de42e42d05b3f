//! The files of one repo, as the core sees them. [`Folder`] is the only reader of the disk.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::finding::Finding;
use crate::path::name_of;
use crate::rules::input::{ENCODING, INVALID_PATH, IO, LIMIT};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Paths are relative to the repo's root, with `/` between folders.
pub trait Tree: Sync {
    /// A file's text, or `None` if there is no such file.
    fn read(&self, path: &str) -> Result<Option<String>, Finding>;

    /// The files whose name `wanted` accepts, sorted. Build and environment folders are left out.
    fn find(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<String>;
}

pub struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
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
    fn read(&self, path: &str) -> Result<Option<String>, Finding> {
        read_text(&self.root.join(path), path)
    }

    fn find(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
        let mut found = Vec::new();
        let mut pending = vec![String::new()];
        while let Some(folder) = pending.pop() {
            let (files_before, folders_before) = (found.len(), pending.len());
            for entry in std::fs::read_dir(self.root.join(&folder)).into_iter().flatten().flatten()
            {
                let (Ok(name), Ok(kind)) = (entry.file_name().into_string(), entry.file_type())
                else {
                    continue;
                };
                let is_foreign = matches!(
                    &*name,
                    "CMakeCache.txt" | "pyvenv.cfg" | "conda-meta" | "CACHEDIR.TAG" | ".git"
                );
                if is_foreign && !folder.is_empty() {
                    found.truncate(files_before);
                    pending.truncate(folders_before);
                    break;
                }
                if kind.is_dir() && !matches!(&*name, ".git" | "node_modules" | "__pycache__") {
                    pending.push(format!("{folder}{name}/"));
                } else if kind.is_file() && wanted(&name) {
                    found.push(format!("{folder}{name}"));
                }
            }
        }
        found.sort();
        found
    }
}

/// Reads a UTF-8 file, or `None` if it does not exist. Findings call the file `shown`.
pub fn read_text(path: &Path, shown: &str) -> Result<Option<String>, Finding> {
    let mut bytes = Vec::new();
    let outcome = std::fs::File::open(path).and_then(|file| {
        bytes.reserve(file.metadata()?.len().min(MAX_FILE_BYTES) as usize + 1);
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)
    });
    match outcome {
        Ok(_) => decode(bytes, shown).map(Some),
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
impl Tree for std::collections::BTreeMap<String, String> {
    fn read(&self, path: &str) -> Result<Option<String>, Finding> {
        Ok(self.get(path).cloned())
    }

    fn find(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
        self.keys().filter(|path| wanted(name_of(path))).cloned().collect()
    }
}
