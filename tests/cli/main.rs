//! The commands that need only a manifest.

#[path = "../common/mod.rs"]
mod common;

mod bad_manifests;
mod describe;
mod forms;
mod interface;
mod limits;
mod lint;
mod matrix;
mod matrix_properties;
mod render;
mod resolution;

/// A manifest of the keys that every later version must read.
const EXAMPLE: &str = include_str!("../fixtures/schema-1/repos.yaml");

/// A manifest of one repo, `r`, with these lines above `repos` and under `packages`.
fn manifest(top: &str, packages: &str) -> String {
    let packages: String = packages.lines().map(|line| format!("      {line}\n")).collect();
    let top = if top.is_empty() { String::new() } else { format!("{top}\n") };
    format!("schema: 1\nrelease: \"26.10\"\n{top}repos:\n  r:\n    packages:\n{packages}")
}

/// The entries of a requirements section in a rendered `recipe.yaml`, a condition in brackets.
fn requirements(recipe: &str, output: &str, section: &str) -> Vec<String> {
    let recipe: serde_yaml::Value = serde_yaml::from_str(recipe).unwrap();
    let outputs =
        recipe["outputs"].as_sequence().map_or(std::slice::from_ref(&recipe), |outputs| outputs);
    let output =
        outputs.iter().find(|found| found["package"]["name"] == output).expect("the output");
    let entry = |item: &serde_yaml::Value| match item.as_str() {
        Some(text) => text.to_owned(),
        None => format!("[{}] {}", item["if"].as_str().unwrap(), item["then"].as_str().unwrap()),
    };
    let section = section.split('.').fold(&output["requirements"], |node, key| &node[key]);
    section.as_sequence().into_iter().flatten().map(entry).collect()
}

/// The dependencies in a rendered fragment.
fn dependencies(fragment: &str) -> Vec<String> {
    let fragment: toml_edit::DocumentMut = fragment.parse().unwrap();
    fragment["project"]["dependencies"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry.as_str().unwrap().to_owned())
        .collect()
}
