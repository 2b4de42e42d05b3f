//! Folders: an unpacked package, a build tree, or a place where packages were put.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base::path::join;

use super::budget::{Budget, check_member_count};
use super::contents::{Contents, Member, marks_environment};
use super::window::Window;
use super::{metadata, printable, shown, unsupported, within};
use crate::Artifact;

const PACKAGE_ENDINGS: [&str; 3] = [".whl", ".conda", ".tar.bz2"];

pub struct Listing {
    pub root: PathBuf,
    entries: Vec<Entry>,
    /// Links to folders outside `root` that were not followed.
    skipped_links: Vec<String>,
    pub held_packages: bool,
}

struct Entry {
    path: String,
    on_disk: PathBuf,
    is_link: bool,
}

impl Listing {
    /// The files and links below `root`, sorted by name.
    ///
    /// A link that leaves `root` is followed, unless `root` is an unpacked package or an
    /// environment: what lies outside one of those is not part of it.
    pub fn of(root: &Path) -> io::Result<Self> {
        let mut listing = Self {
            root: root.to_owned(),
            entries: Vec::new(),
            skipped_links: Vec::new(),
            held_packages: false,
        };
        let real_root = fs_err::canonicalize(root)?;
        let mut listed = HashSet::from([real_root.clone()]);
        listing.add_folder("", root, &mut listed)?;
        let follows_links = !listing.has_installed_files();
        // The entries of a linked folder are appended, so the links among them get their turn.
        let mut index = 0;
        while let Some(entry) = listing.entries.get_mut(index) {
            index += 1;
            if !entry.is_link {
                continue;
            }
            let Ok(target) = fs::canonicalize(&entry.on_disk) else { continue };
            // Following a link to a folder above `root` would go round in a circle.
            if target.starts_with(&real_root) || real_root.starts_with(&target) {
                continue;
            }
            if target.is_file() {
                entry.is_link = !follows_links;
            } else if target.is_dir() && !follows_links {
                listing.skipped_links.push(entry.path.clone());
            } else if target.is_dir() && listed.insert(target) {
                let Entry { path, on_disk, .. } = listing.entries.remove(index - 1);
                index -= 1;
                listing.add_folder(&path, &on_disk, &mut listed)?;
            }
        }
        listing.entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(listing)
    }

    /// Adds everything below a folder, except the folders whose real path is `listed` already.
    fn add_folder(
        &mut self,
        path: &str,
        on_disk: &Path,
        listed: &mut HashSet<PathBuf>,
    ) -> io::Result<()> {
        let first = self.entries.len();
        let mut pending = vec![(path.to_owned(), on_disk.to_owned())];
        while let Some((folder, on_disk)) = pending.pop() {
            for entry in fs_err::read_dir(on_disk)? {
                let entry = entry?;
                let path = join(&folder, &printable(entry.file_name().as_encoded_bytes()));
                let (kind, on_disk) = (entry.file_type()?, entry.path());
                if kind.is_dir() && listed.insert(fs_err::canonicalize(&on_disk)?) {
                    pending.push((path, on_disk));
                } else if kind.is_file() || kind.is_symlink() {
                    self.entries.push(Entry { path, on_disk, is_link: kind.is_symlink() });
                    check_member_count(self.entries.len() as u64)?;
                }
            }
        }
        // Of two links to one folder, the same is then followed on every file system.
        self.entries[first..].sort_by(|a, b| a.path.cmp(&b.path));
        Ok(())
    }

    fn has_installed_files(&self) -> bool {
        let mut paths = self.entries.iter().map(|entry| &entry.path);
        paths.any(|path| metadata::format_at(path).is_some() || marks_environment(path))
    }

    /// Takes out the archives, which are artifacts of their own. One in a subfolder of an unpacked
    /// package or an environment stays, since it is only data there.
    pub fn take_packages(&mut self) -> Vec<PathBuf> {
        let has_installed = self.has_installed_files();
        let is_package = |Entry { path, .. }: &mut Entry| {
            let path = path.to_ascii_lowercase();
            PACKAGE_ENDINGS.iter().any(|ending| path.ends_with(ending))
                && !(has_installed && path.contains('/'))
        };
        let packages: Vec<_> =
            self.entries.extract_if(.., is_package).map(|entry| entry.on_disk).collect();
        self.held_packages = !packages.is_empty();
        packages
    }

    /// Reads the remaining files as one artifact. `None` if the folder held only archives.
    pub fn read(&self, budget: &Budget<'_>, threads: usize) -> io::Result<Option<Artifact>> {
        let members = base::parallel::map(&self.entries, threads, |entry| {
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
        let skipped_links = self.skipped_links.clone();
        let artifact = Artifact { skipped_links, ..contents.into_artifact(&self.root)? };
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
