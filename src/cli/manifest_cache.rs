//! Manifests from git URLs. Each URL has a bare repository in the cache, and a lock beside it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::finding::{Finding, Severity};
use base::git::Git;
use base::lock;
use base::path::name_of;
use base::rules::campaign::GIT;
use base::rules::input::{IO, USAGE};
use base::tree::{Revision, Tree, decode};

/// Where the cache keeps the remote's `HEAD`. Its own `HEAD` is whatever `git init` chose.
const DEFAULT_BRANCH: &str = "refs/default";

/// `$XDG_CACHE_HOME/rapids-recipegen`, or the same under `~/.cache`.
pub fn cache_folder() -> Option<PathBuf> {
    let declared =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(declared.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("rapids-recipegen"))
}

/// `revision` with `head` in place of the `HEAD` that it starts from, as `HEAD~2` does.
pub fn with_head(revision: &str, head: &str) -> String {
    let rest = ["HEAD", "@"].iter().find_map(|name| revision.strip_prefix(name));
    match rest {
        Some(rest) if rest.is_empty() || rest.starts_with(['~', '^']) => format!("{head}{rest}"),
        _ => revision.to_owned(),
    }
}

/// `URL#REVISION:PATH`.
pub struct Address<'a> {
    url: &'a str,
    fragment: &'a str,
    revision: String,
    pub path: &'a str,
}

pub struct Fetched {
    pub git: Git,
    pub commit: String,
    pub text: String,
}

impl<'a> Address<'a> {
    /// `None` if `text` is no URL. `default_path` is for one that names no file.
    pub fn parse(text: &'a str, default_path: &'a str) -> Option<Self> {
        let is_ssh = |(host, _): (&str, &str)| host.contains('@') && !host.contains('/');
        if !text.contains("://") && !text.split_once(':').is_some_and(is_ssh) {
            return None;
        }
        let text = text.trim_start_matches("git+");
        let (url, fragment) = text.split_once('#').unwrap_or((text, ""));
        let (revision, path) = fragment.split_once(':').unwrap_or((fragment, ""));
        let revision =
            with_head(if revision.is_empty() { "HEAD" } else { revision }, DEFAULT_BRANCH);
        Some(Self {
            url,
            fragment,
            revision,
            path: if path.is_empty() { default_path } else { path },
        })
    }

    /// The URL without what stands before an `@`, which may be a password.
    fn public_url(&self) -> String {
        let Some((scheme, rest)) = self.url.split_once("://") else { return self.url.to_owned() };
        match rest.split_once('@') {
            Some((user, host)) if !user.contains('/') => format!("{scheme}://{host}"),
            _ => self.url.to_owned(),
        }
    }

    pub fn shown(&self) -> String {
        match self.fragment {
            "" => self.public_url(),
            fragment => format!("{}#{fragment}", self.public_url()),
        }
    }

    fn folder_name(&self) -> String {
        let url = self.public_url();
        let mut checksum = flate2::Crc::new();
        checksum.update(url.as_bytes());
        let letters =
            name_of(url.trim_end_matches('/')).chars().filter(char::is_ascii_alphanumeric);
        format!("{}-{:08x}", letters.take(40).collect::<String>(), checksum.sum())
    }

    /// Reads the manifest through the cache. `notes` is told if an earlier copy has to do.
    pub fn fetch(&self, notes: &mut Vec<Finding>) -> Result<Fetched, Finding> {
        let cache = cache_folder().ok_or_else(|| {
            Finding::new(USAGE, "there is no home folder to keep the manifest in")
                .help("set XDG_CACHE_HOME")
        })?;
        let folder = cache.join("manifests").join(self.folder_name());
        fs_err::create_dir_all(cache.join("manifests")).map_err(unusable)?;
        let lock = Arc::new(lock::file(&folder.with_extension("lock")).map_err(unusable)?);
        let is_cached = folder.exists();
        let locked = |folder: &Path| Git::bare(folder).holding(lock.clone());

        let is_fixed =
            self.revision.len() >= 40 && self.revision.chars().all(|c| c.is_ascii_hexdigit());
        if is_cached
            && is_fixed
            && let Ok(fetched) = self.read(&folder)
        {
            return Ok(fetched);
        }
        if is_cached && self.update(&locked(&folder)).is_ok() {
            match self.read(&folder) {
                Err(failure) if failure.rule == GIT => {}
                outcome => return outcome,
            }
        }
        // The cache is new or damaged, or the remote is out of reach. A fetch into an empty
        // repository tells which, and the old one stays until that has worked.
        let fresh = folder.with_extension("new");
        remove(&fresh).and_then(|()| fs_err::create_dir(&fresh)).map_err(unusable)?;
        if let Err(failure) = self.update(&locked(&fresh)) {
            remove(&fresh).map_err(unusable)?;
            let Ok(fetched) = self.read(&folder) else {
                return Err(failure.help("check the URL, which is written as URL#REVISION:PATH"));
            };
            notes.push(
                failure.severity(Severity::Note).help("the copy from an earlier run is used"),
            );
            return Ok(fetched);
        }
        replace(&folder, &fresh).map_err(unusable)?;
        self.read(&folder)
    }

    fn update(&self, git: &Git) -> Result<(), Finding> {
        git.initialize()?;
        let mut fetch = vec!["fetch", "--quiet", "--prune", "--update-shallow"];
        // A source that was shallow may have got its history since.
        if git.run(&["rev-parse", "--is-shallow-repository"])? == "true" {
            fetch.push("--unshallow");
        }
        fetch.extend(["--", self.url, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]);
        // Not always, because a remote's `HEAD` may name a branch that does not exist.
        let head = format!("+HEAD:{DEFAULT_BRANCH}");
        if self.revision.starts_with(DEFAULT_BRANCH) {
            fetch.push(&head);
        }
        git.run(&fetch).map(drop).map_err(|error| {
            let url = self.public_url();
            let cause = error.cause().replace(self.url, &url);
            Finding::new(GIT, format!("git cannot fetch {url}: {cause}"))
        })
    }

    fn read(&self, folder: &Path) -> Result<Fetched, Finding> {
        let git = Git::bare(folder);
        let commit = git.commit(&self.revision, "the manifest")?;
        let bytes = Revision::new(&git, &commit)?.bytes(self.path)?.ok_or_else(|| {
            Finding::new(IO, format!("this revision has no {}", self.path))
                .help("name the file after a colon, as in URL#main:fleet/repos.yaml")
                .in_file(&self.shown(), None)
        })?;
        Ok(Fetched { git, commit, text: decode(bytes, &self.shown())? })
    }
}

fn remove(folder: &Path) -> std::io::Result<()> {
    if folder.exists() { fs_err::remove_dir_all(folder) } else { Ok(()) }
}

/// The old repository is moved away first, so that a killed run cannot leave half of it in place.
fn replace(folder: &Path, fresh: &Path) -> std::io::Result<()> {
    let old = folder.with_extension("old");
    remove(&old)?;
    if folder.exists() {
        fs_err::rename(folder, &old)?;
    }
    fs_err::rename(fresh, folder)?;
    remove(&old)
}

fn unusable(error: std::io::Error) -> Finding {
    Finding::new(IO, format!("cannot use the cache: {error}"))
        .help("name another folder in XDG_CACHE_HOME")
}
