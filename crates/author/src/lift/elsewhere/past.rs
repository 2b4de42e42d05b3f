//! A repo's files just before a value last changed. They show which lines moved with it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::LazyLock;

use base::git::Git;
use base::tree::{Revision, Tree};
use regex::Regex;

/// How many of the commits that touch a value are looked at.
const MOST_COMMITS: &str = "--max-count=12";

static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"release/[0-9.]*[0-9]|(?-u:\b)main(?-u:\b)|[0-9]+(\.[0-9]+)*")
        .expect("the pattern is valid")
});

/// A line or a path without its versions and branches.
fn shape(text: &str) -> String {
    VALUE.replace_all(text.trim(), "#").into_owned()
}

pub struct Past {
    tree: Revision,
    /// For each file that was asked for, its lines that hold a value, by their shape.
    lines: RefCell<HashMap<String, HashMap<String, Vec<String>>>>,
}

impl Past {
    /// The trees before the commits that change a line of `path` which matches `pattern`, newest
    /// first, if `is_earlier` accepts the file's text there. Without history there are none.
    pub fn before<'a>(
        git: &'a Git,
        path: &'a str,
        pattern: &str,
        is_earlier: impl Fn(&str) -> bool + 'a,
    ) -> impl Iterator<Item = Self> + 'a {
        let commits =
            git.log("HEAD", &[MOST_COMMITS, &format!("-G{pattern}")], &[path]).unwrap_or_default();
        commits.into_iter().filter_map(move |commit| {
            let parent = commit.parent?;
            let text =
                git.run(&["cat-file", "blob", &format!("{parent}:{}{path}", git.prefix())]).ok()?;
            let tree = is_earlier(&text).then(|| Revision::new(git, &parent).ok())??;
            Some(Self { tree, lines: RefCell::default() })
        })
    }

    /// What stood at `range` of the lines that were like `line`. `now` has the present files.
    pub fn values_at(
        &self,
        now: &dyn Tree,
        path: &str,
        line: &str,
        range: &Range<usize>,
    ) -> Vec<String> {
        let Some(index) =
            VALUE.find_iter(line).position(|value| value.range().contains(&range.start))
        else {
            return Vec::new();
        };
        let mut files = self.lines.borrow_mut();
        let lines = files.entry(path.to_owned()).or_insert_with(|| self.lines_of(now, path));
        let alike = lines.get(&shape(line)).into_iter().flatten();
        alike.filter_map(|old| Some(VALUE.find_iter(old).nth(index)?.as_str().to_owned())).collect()
    }

    fn lines_of(&self, now: &dyn Tree, path: &str) -> HashMap<String, Vec<String>> {
        let files = self.tree.files();
        let renamed = || {
            let (start, wanted) = (&path[..path.find(|c: char| c.is_ascii_digit())?], shape(path));
            let mut alike =
                files.iter().filter(|old| old.starts_with(start) && shape(old) == wanted);
            self.tree.scan(alike.rfind(|old| !now.has(old))?)
        };
        let text = self.tree.scan(path).or_else(renamed).unwrap_or_default();
        let mut lines: HashMap<_, Vec<_>> = HashMap::new();
        for line in text.lines().filter(|line| VALUE.is_match(line)) {
            lines.entry(shape(line)).or_default().push(line.to_owned());
        }
        lines
    }
}
