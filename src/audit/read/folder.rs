//! Folders: an unpacked package, a build tree, or a place where packages were put.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::budget::{Budget, check_member_count};
use super::contents::{Contents, Member, marks_environment};
use super::window::Window;
use super::{metadata, printable, shown, unsupported, within};
use crate::audit::Artifact;
use crate::model::join;

const PACKAGE_ENDINGS: [&str; 3] = [".whl", ".conda", ".tar.bz2"];

pub struct Listing {
    pub root: PathBuf,
    entries: Vec<Entry>,
    pub held_packages: bool,
}

struct Entry {
    path: String,
    on_disk: PathBuf,
    is_link: bool,
}

impl Listing {
    /// The files and links below `root`, by name. Links to folders are not followed.
    pub fn of(root: &Path) -> io::Result<Self> {
        let mut entries = Vec::new();
        let mut pending = vec![(String::new(), root.to_owned())];
        while let Some((folder, on_disk)) = pending.pop() {
            for entry in fs_err::read_dir(on_disk)? {
                let entry = entry?;
                let path = join(&folder, &printable(entry.file_name().as_encoded_bytes()));
                let kind = entry.file_type()?;
                if kind.is_dir() {
                    pending.push((path, entry.path()));
                } else if kind.is_file() || kind.is_symlink() {
                    entries.push(Entry { path, on_disk: entry.path(), is_link: kind.is_symlink() });
                    check_member_count(entries.len() as u64)?;
                }
            }
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Self { root: root.to_owned(), entries, held_packages: false })
    }

    /// Removes the packages, each an artifact of its own. Deep among installed files they are data.
    pub fn take_packages(&mut self) -> Vec<PathBuf> {
        let is_installed = |path| metadata::format_at(path).is_some() || marks_environment(path);
        let has_installed = self.entries.iter().any(|entry| is_installed(&entry.path));
        let is_package = |Entry { path, .. }: &mut Entry| {
            PACKAGE_ENDINGS.iter().any(|ending| path.ends_with(ending))
                && !(has_installed && path.contains('/'))
        };
        let packages: Vec<_> =
            self.entries.extract_if(.., is_package).map(|entry| entry.on_disk).collect();
        self.held_packages = !packages.is_empty();
        packages
    }

    /// What is left, as one artifact. `None` if the packages were all there was.
    pub fn read(&self, budget: &Budget<'_>, threads: usize) -> io::Result<Option<Artifact>> {
        let members = crate::parallel::map(&self.entries, threads, |entry| {
            let member = if entry.is_link {
                fs::read_link(&entry.on_disk).map(|target| Member::Link(shown(&target)))
            } else {
                read_member(&entry.on_disk, &entry.path, budget)
            };
            member.map_err(within(&entry.path))
        });
        let mut contents = Contents::default();
        for (entry, member) in self.entries.iter().zip(members) {
            contents.add(entry.path.clone(), member?);
        }
        let artifact = contents.into_artifact(&self.root)?;
        match (artifact.metadata.is_some() || !artifact.binaries.is_empty(), self.held_packages) {
            (true, _) => Ok(Some(artifact)),
            (false, true) => Ok(None),
            (false, false) => Err(unsupported("the folder holds no package and no ELF file")),
        }
    }
}

pub fn read_member(on_disk: &Path, path: &str, budget: &Budget<'_>) -> io::Result<Member> {
    let size = fs::metadata(on_disk)?.len();
    let open =
        || -> io::Result<Box<dyn Read + '_>> { Ok(Box::new(budget.meter(File::open(on_disk)?))) };
    Member::read(path, &mut Window::new(open()?, &open, size), budget)
}
