//! The commands in a checkout's shell scripts and workflows, as words. No variable or condition is
//! followed, so they show what a build may do, and not what it is sure to do.

use std::collections::HashSet;

use base::path::name_of;
use base::text::{self, comment_start};
use base::tree::Tree;
use base::yaml::{self, Duplicates};

use crate::dependencies::REQUIREMENTS;

/// RAPIDS' script that writes an entry of `files` to a constraints file. Its arguments are that
/// entry, the file and, if it is not `requirements`, the output type.
const CONSTRAINTS_SCRIPT: &str = "rapids-generate-pip-constraints";

/// One line, with those that a backslash joins to it, and without its comment.
pub struct Command {
    pub line: usize,
    pub words: Vec<String>,
}

pub struct Script {
    pub path: String,
    pub commands: Vec<Command>,
}

pub fn parse(text: &str) -> Vec<Command> {
    let (mut commands, mut is_continued): (Vec<Command>, _) = (Vec::new(), false);
    for (index, line) in text.trim_start_matches(text::BOM).lines().enumerate() {
        let code = &line[..comment_start(line).unwrap_or(line.len())];
        let words = code.split(|c: char| {
            c.is_whitespace()
                || matches!(c, '"' | '\'' | '=' | '(' | ')' | '<' | '>' | ';' | ',' | '\\')
        });
        let words = words.filter(|word| !word.is_empty()).map(str::to_owned);
        match commands.last_mut().filter(|_| is_continued) {
            Some(command) => command.words.extend(words),
            None => commands.push(Command { line: index + 1, words: words.collect() }),
        }
        is_continued = code.trim_end().ends_with('\\');
    }
    commands
}

/// Every shell script, Makefile and workflow.
pub fn read_all(tree: &dyn Tree) -> Vec<Script> {
    let has_commands = |path: &&String| {
        let is_yaml = path.ends_with(".yml") || path.ends_with(".yaml");
        path.ends_with(".sh") || name_of(path) == "Makefile" || is_yaml && path.starts_with('.')
    };
    let read =
        |path: &String| Some(Script { path: path.clone(), commands: parse(&tree.scan(path)?) });
    tree.files().iter().filter(has_commands).filter_map(read).collect()
}

impl Command {
    /// Where it has the word `name`, alone or as the end of a path.
    fn position_of(&self, name: &str) -> Option<usize> {
        self.words.iter().position(|word| word.ends_with(name) && name_of(word) == name)
    }

    pub fn runs_pip(&self) -> bool {
        let Some(at) = self.words.iter().position(|word| matches!(name_of(word), "pip" | "pip3"))
        else {
            return false;
        };
        let (before, after) = self.words.split_at(at);
        !before.iter().any(|word| matches!(name_of(word), "uv" | "echo"))
            && after.iter().any(|word| matches!(word.as_str(), "install" | "wheel"))
    }

    /// The entry of `files` and the output type that it makes a constraints file of.
    pub fn constraints_source(&self) -> Option<(&str, &str)> {
        let at = self.position_of(CONSTRAINTS_SCRIPT)?;
        let output = self.words.get(at + 3).filter(|word| word.starts_with(char::is_alphabetic));
        Some((self.words.get(at + 1)?, output.map_or(REQUIREMENTS, String::as_str)))
    }

    /// Whether it gives a builder variants besides those in the recipe's folder.
    pub fn passes_variants(&self) -> bool {
        let has = |wanted: &[&str]| wanted.iter().any(|name| self.position_of(name).is_some());
        let is_builder = has(&["conda-build", "rattler-build", "mambabuild"])
            || has(&["conda"]) && has(&["build", "render"]);
        has(&["--variant", "--variants", "--variant-config", "--variant-config-files"])
            || has(&["--exclusive-config-file"])
            || is_builder && has(&["-m", "-e"])
    }
}

impl Script {
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.commands.iter().flat_map(|command| &command.words).map(String::as_str)
    }

    /// The keys of the checkout's YAML files that it names. `None` if it names none.
    pub fn keys_of_named_files(&self, tree: &dyn Tree) -> Option<HashSet<String>> {
        let is_yaml = |name: &&str| name.ends_with(".yaml") || name.ends_with(".yml");
        let names: HashSet<_> = self.words().map(name_of).filter(is_yaml).collect();
        let paths = tree.find(&|name| names.contains(name));
        (!paths.is_empty()).then(|| paths.iter().flat_map(|path| keys_of(tree, path)).collect())
    }
}

/// The top-level keys of a YAML file. There are none if it cannot be read.
pub fn keys_of(tree: &dyn Tree, path: &str) -> Vec<String> {
    let parsed = tree.scan(path).and_then(|text| yaml::parse(&text, Duplicates::Keep).ok());
    let entries = parsed.iter().flat_map(|parsed| parsed.root.entries());
    entries.filter_map(|(key, _)| key.text().map(str::to_owned)).collect()
}
