//! The files of a folder at one commit.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout};
use std::sync::{Mutex, PoisonError};

use super::{Link, Tree};
use crate::finding::Finding;
use crate::git::Git;
use crate::path::{folder_of, join, normalize};
use crate::rules::campaign::GIT;

pub struct Revision {
    commit: String,
    prefix: String,
    files: Vec<String>,
    links: Vec<Link>,
    reader: Mutex<Reader>,
}

/// A running `git cat-file --batch`.
struct Reader {
    child: Child,
    answers: Option<BufReader<ChildStdout>>,
}

impl Revision {
    pub fn new(git: &Git, commit: &str) -> Result<Self, Finding> {
        let listed = git.run(&["ls-tree", "-r", "-z", commit])?;
        let mut files: Vec<_> = listed
            .split('\0')
            .filter(|entry| entry.starts_with("100"))
            .filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()))
            .collect();
        files.sort();
        let mut child = git.start(&["cat-file", "--batch", "--follow-symlinks"])?;
        let mut reader = Reader { answers: child.stdout.take().map(BufReader::new), child };
        let link = |entry: &str| {
            let (object, path) = entry.strip_prefix("120000 blob ")?.split_once('\t')?;
            let written = String::from_utf8(reader.ask(object).ok()??).ok()?;
            let target = normalize(&join(folder_of(path), &written))?;
            files.binary_search(&target).ok()?;
            Some(Link { path: path.to_owned(), target: Some(target) })
        };
        let links = listed.split('\0').filter_map(link).collect();
        let (commit, reader) = (commit.to_owned(), Mutex::new(reader));
        Ok(Self { commit, prefix: git.prefix(), files, links, reader })
    }
}

impl Reader {
    /// The content of the object called `name`, if that is a file.
    fn ask(&mut self, name: &str) -> io::Result<Option<Vec<u8>>> {
        let pipes = self.child.stdin.as_mut().zip(self.answers.as_mut());
        let (questions, answers) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        writeln!(questions, "{name}")?;
        let mut header = String::new();
        answers.read_line(&mut header)?;
        if header.ends_with(" missing\n") {
            return Ok(None);
        }
        let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse::<usize>().ok());
        let mut bytes = vec![0; size.ok_or(io::ErrorKind::UnexpectedEof)? + 1];
        answers.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(header.contains(" blob ").then_some(bytes))
    }
}

impl Tree for Revision {
    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>, Finding> {
        // A question ends at the first line end.
        if path.contains('\n') {
            return Ok(None);
        }
        let Self { commit, prefix, files, reader, .. } = self;
        let mut reader = reader.lock().unwrap_or_else(PoisonError::into_inner);
        let cause = match reader.ask(&format!("{commit}:{prefix}{path}")) {
            Ok(None) if files.binary_search_by(|own| own.as_str().cmp(path)).is_ok() => {
                "the repository lacks its content".to_owned()
            }
            Ok(bytes) => return Ok(bytes),
            Err(error) => format!("git stopped answering ({error})"),
        };
        Err(Finding::new(GIT, format!("git cannot read {path} at {commit}: {cause}"))
            .help("check the repository with `git fsck`; a partial clone must reach its remote"))
    }

    fn files(&self) -> Cow<'_, [String]> {
        Cow::Borrowed(&self.files)
    }

    fn links(&self) -> &[Link] {
        &self.links
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // With both pipes closed, git ends.
        self.answers = None;
        _ = self.child.wait();
    }
}
