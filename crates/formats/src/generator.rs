//! How a repo runs rapids-dependency-file-generator.

use base::tree::Tree;
use base::yaml::{self, Duplicates, Node};

use crate::pyproject::GENERATOR;

/// The command that leaves the files as the repo's own hook wants them. With `--clean`, the
/// generator removes the environment files that it no longer writes.
pub fn generator_command(tree: &dyn Tree) -> String {
    let config = tree
        .scan(".pre-commit-config.yaml")
        .and_then(|text| yaml::parse(&text, Duplicates::Keep).ok());
    let repos = config.iter().flat_map(|config| items(&config.root, "repos"));
    let hooks = repos.flat_map(|repo| items(repo, "hooks"));
    let own = hooks.filter(|hook| hook.get("id").and_then(Node::text) == Some(GENERATOR));
    let cleans =
        own.flat_map(|hook| items(hook, "args")).any(|word| word.text() == Some("--clean"));
    if cleans { format!("{GENERATOR} --clean") } else { GENERATOR.to_owned() }
}

fn items<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key).map_or(&[], Node::items)
}
