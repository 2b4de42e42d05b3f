//! Lists a repo's own files. The `ignore` crate's walker would ask the system for a `.gitignore` in
//! every folder, which the folder's listing already shows.

use std::fs::FileType;
use std::path::Path;

use super::Link;
use crate::git::Git;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// A folder that holds one of these is a build, an environment or another repo.
const FOREIGN_MARKS: [&str; 5] =
    ["CMakeCache.txt", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", ".git"];
const SKIPPED: [&str; 3] = [".git", "node_modules", "__pycache__"];

#[derive(Default)]
pub struct Listing {
    /// Sorted.
    pub files: Vec<String>,
    pub links: Vec<Link>,
}

/// Every file below `root`.
pub fn list(root: &Path) -> Listing {
    let is_repo = root.join(".git").exists();
    let mut walk = Walk { root, is_repo, rules: Vec::new(), found: Listing::default() };
    walk.visit("");
    walk.found.files.sort_unstable();
    walk.found
}

/// Those of `paths` that are files, or symlinks to files. They must be sorted.
pub fn among(root: &Path, paths: &[String]) -> Listing {
    let mut found = Listing::default();
    for path in paths {
        match root.join(path).symlink_metadata() {
            Ok(kind) if kind.is_file() => found.files.push(path.clone()),
            Ok(kind) if kind.is_symlink() => found.links.extend(link(root, path.clone())),
            _ => {}
        }
    }
    found
}

/// `None` for a symlink to a folder, or to nothing.
fn link(root: &Path, path: String) -> Option<Link> {
    let real = root.join(&path).canonicalize().ok().filter(|real| real.is_file())?;
    let target = real.strip_prefix(root.canonicalize().ok()?).ok().and_then(Path::to_str);
    Some(Link { path, target: target.map(str::to_owned) })
}

struct Walk<'a> {
    root: &'a Path,
    is_repo: bool,
    /// The `.gitignore` of each folder on the way here, with the length of that folder's path.
    /// Only the repo's own rules count, so that every machine sees the same files.
    rules: Vec<(usize, Gitignore)>,
    found: Listing,
}

impl Walk<'_> {
    /// `folder` is empty, or ends in a slash.
    fn visit(&mut self, folder: &str) {
        let on_disk = self.root.join(folder);
        let listing = std::fs::read_dir(&on_disk).into_iter().flatten().flatten();
        let mut entries: Vec<(String, FileType)> = listing
            .filter_map(|entry| {
                Some(([folder, entry.file_name().to_str()?].concat(), entry.file_type().ok()?))
            })
            .collect();
        let is_among = |path: &str, names: &[&str]| names.contains(&&path[folder.len()..]);

        let inherited = self.rules.len();
        let is_rule_file =
            |(path, kind): &(String, FileType)| kind.is_file() && is_among(path, &[".gitignore"]);
        if self.is_repo && entries.iter().any(is_rule_file) {
            let mut builder = GitignoreBuilder::new(".");
            // As in git, a pattern that makes no sense is passed over.
            _ = builder.add(on_disk.join(".gitignore"));
            self.rules.extend(builder.build().map(|rules| (folder.len(), rules)));
        }
        entries.retain(|(path, kind)| !self.is_ignored(path, kind.is_dir()));

        if folder.is_empty() || !entries.iter().any(|(path, _)| is_among(path, &FOREIGN_MARKS)) {
            for (path, kind) in entries.into_iter().filter(|(path, _)| !is_among(path, &SKIPPED)) {
                if kind.is_dir() {
                    self.visit(&(path + "/"));
                } else if kind.is_file() {
                    self.found.files.push(path);
                } else if kind.is_symlink() {
                    self.found.links.extend(link(self.root, path));
                }
            }
        } else {
            self.add_tracked(folder);
        }
        self.rules.truncate(inherited);
    }

    /// A folder of test data may look like a build or an environment. What git tracks there is the repo's own.
    fn add_tracked(&mut self, folder: &str) {
        let git = if self.is_repo { Git::around(self.root).ok().flatten() } else { None };
        let tracked = git.and_then(|git| git.tracked(&[folder]).ok()).unwrap_or_default();
        self.found.files.extend(among(self.root, &tracked).files);
    }

    /// The nearest `.gitignore` that has a pattern for the path decides.
    fn is_ignored(&self, path: &str, is_folder: bool) -> bool {
        let nearest_first = self.rules.iter().rev();
        nearest_first
            .map(|(start, rules)| rules.matched(&path[*start..], is_folder))
            .find(|verdict| !verdict.is_none())
            .is_some_and(|verdict| verdict.is_ignore())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_repos_own_files_are_listed() {
        let root = tempfile::tempdir().unwrap();
        let kept = [".gitignore", "a/.gitignore", "a/b/top.txt", "a/keep.log", "z/local"];
        let left_out = [
            ".git/config",
            "top.txt",
            "a/other.log",
            "a/local",
            "a/out/recipe.yaml",
            "env/conda-meta/history",
            "env/lib/pyproject.toml",
            "submodule/.git",
            "submodule/pyproject.toml",
            "z/__pycache__/load.pyc",
            "z/keep.log",
        ];
        for path in kept.iter().chain(&left_out).map(|path| root.path().join(path)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        std::fs::write(root.path().join(".gitignore"), "*.log\r\n/top.txt\r\nout/\r\n").unwrap();
        std::fs::write(root.path().join("a/.gitignore"), "!keep.log\n/local\n").unwrap();
        assert_eq!(super::list(root.path()).files, kept);
    }
}
