//! The shell scripts that run auditwheel, and the libraries that they exclude.

use base::packaging::EXCLUDES_FILE;
use base::path::name_of;
use base::text::{comment_start, glob_matches};
use base::tree::Tree;

use crate::commands;

struct Script {
    path: String,
    /// The words outside comments.
    words: Vec<String>,
    /// The line of its first `--exclude`, else of its call of auditwheel. `None` if it has neither.
    repair_line: Option<usize>,
}

pub struct Scripts(Vec<Script>);

/// How one wheel is repaired. Shell conditions are not followed, so `patterns` may hold too much,
/// but never too little.
pub struct Repair<'a> {
    pub path: &'a str,
    pub line: usize,
    pub patterns: Vec<&'a str>,
    pub reads_list: bool,
}

impl Repair<'_> {
    pub fn excludes_name(&self, name: &str) -> bool {
        self.patterns
            .iter()
            .any(|pattern| glob_matches(pattern, name) || glob_matches(name, pattern))
    }

    pub fn excludes(&self, soname: &str) -> bool {
        // A manifest may leave out the `.0` of a SONAME.
        self.excludes_name(soname) || self.excludes_name(&format!("{soname}.*"))
    }
}

pub fn is_wheel_script(name: &str) -> bool {
    name.contains("wheel") && name.ends_with(".sh") && !name.starts_with("test")
}

fn parse(path: String, text: &str) -> Script {
    let commands = commands::parse(text);
    let line_of = |mark: &str| {
        let mut lines = text.lines().map(|line| &line[..comment_start(line).unwrap_or(line.len())]);
        lines.position(|code| code.contains(mark)).map(|index| index + 1)
    };
    Script {
        path,
        repair_line: line_of("auditwheel").map(|call| line_of("--exclude").unwrap_or(call)),
        words: commands.into_iter().flat_map(|command| command.words).collect(),
    }
}

impl Scripts {
    /// Reads those among `paths` that are wheel scripts.
    pub fn read(tree: &dyn Tree, paths: &[String]) -> Self {
        let scripts = paths.iter().filter(|path| is_wheel_script(name_of(path)));
        Self(scripts.filter_map(|path| Some(parse(path.clone(), &tree.scan(path)?))).collect())
    }

    /// The repair of the wheel in `folder`, if some script has one. `all` names the repo's wheels.
    pub fn repair(&self, folder: &str, name: &str, all: &[&str]) -> Option<Repair<'_>> {
        let is_named_for = |script: &Script, name: &str| {
            script.path.replace('-', "_").ends_with(&format!("_{}.sh", name.replace('-', "_")))
        };
        let names_wheel = |script: &&Script| {
            is_named_for(script, name)
                || script
                    .words
                    .iter()
                    .any(|word| word.trim_start_matches("./").trim_end_matches('/') == folder)
        };
        let mut involved: Vec<_> = self.0.iter().filter(names_wheel).collect();
        let has_one_for_all =
            matches!(&self.0[..], [only] if all.iter().all(|name| !is_named_for(only, name)));
        if involved.is_empty() && (all.len() == 1 || has_one_for_all) {
            involved = self.0.iter().collect();
        }
        let is_called = |callee: &&Script| {
            let file = format!("/{}", name_of(&callee.path));
            involved.iter().any(|caller| caller.words.iter().any(|word| word.ends_with(&file)))
        };
        let called: Vec<_> = self.0.iter().filter(is_called).collect();
        involved.extend(called);
        let (main, line) =
            involved.iter().find_map(|script| Some((script, script.repair_line?)))?;
        let words = || involved.iter().flat_map(|script| &script.words).map(String::as_str);
        Some(Repair {
            path: &main.path,
            line,
            patterns: words()
                .filter(|word| {
                    word.starts_with("lib")
                        && (word.contains(".so") || word.ends_with('*'))
                        && !word.contains('/')
                })
                .collect(),
            reads_list: words().any(|word| word.ends_with(EXCLUDES_FILE)),
        })
    }
}
