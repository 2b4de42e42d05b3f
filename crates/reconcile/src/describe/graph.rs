//! The link graph as Mermaid or Graphviz text, coloured by cudart.

use std::collections::HashSet;
use std::fmt::Write;

use indexmap::IndexMap;
use serde::Serialize;

use base::packaging::Cudart;
use base::requirement::Format;
use fleet::model::{Fleet, Package};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Notation {
    Mermaid,
    Dot,
}

const COLOURS: [(Cudart, &str); 3] =
    [(Cudart::Static, "#b7e4c7"), (Cudart::Dynamic, "#ffb3a7"), (Cudart::None, "#e4e4e4")];

#[derive(Serialize)]
pub struct Graph<'a> {
    nodes: Vec<Node<'a>>,
    edges: Vec<Edge<'a>>,
}

#[derive(Serialize)]
struct Node<'a> {
    package: &'a str,
    repo: Option<&'a str>,
    /// Dynamic if it is in either format.
    cudart: Cudart,
}

#[derive(Serialize)]
struct Edge<'a> {
    from: &'a str,
    to: &'a str,
    /// The one format that has the link, where the package has two.
    only: Option<Format>,
}

fn overall(package: &Package) -> Cudart {
    let has = |cudart| package.formats().any(|format| package.cudart[format] == cudart);
    [Cudart::Dynamic, Cudart::Static]
        .into_iter()
        .find(|cudart| has(*cudart))
        .unwrap_or(package.cudart.conda)
}

impl<'a> Graph<'a> {
    /// Every fleet package, and the external ones that something links.
    pub fn new(fleet: &'a Fleet) -> Self {
        let mut edges = Vec::new();
        let mut linked = HashSet::new();
        for package in &fleet.packages {
            let mut formats: IndexMap<_, Vec<_>> = IndexMap::new();
            for format in Format::ALL {
                package.links[format]
                    .iter()
                    .for_each(|&link| formats.entry(link).or_default().push(format));
            }
            for (link, formats) in formats {
                let only =
                    formats.first().copied().filter(|_| formats.len() < package.formats().count());
                edges.push(Edge { from: &package.key, to: &fleet.packages[link].key, only });
                linked.extend([package.id, link]);
            }
        }
        let shown = fleet
            .packages
            .iter()
            .filter(|package| package.repo.is_some() || linked.contains(&package.id));
        let node = |package: &'a Package| Node {
            package: &package.key,
            repo: fleet.repo_of(package).map(|repo| &*repo.name),
            cudart: overall(package),
        };
        Self { nodes: shown.map(node).collect(), edges }
    }

    pub fn draw(&self, notation: Notation) -> String {
        match notation {
            Notation::Mermaid => self.mermaid(),
            Notation::Dot => self.dot(),
        }
    }

    fn mermaid(&self) -> String {
        let mut text = String::from("flowchart TD\n");
        for Node { package, cudart, .. } in &self.nodes {
            _ = writeln!(text, "  {}[\"{package}\"]:::{cudart}", mermaid_id(package));
        }
        for Edge { from, to, only } in &self.edges {
            let arrow = only.map_or("-->".to_owned(), |format| format!("-. {format} .->"));
            _ = writeln!(text, "  {} {arrow} {}", mermaid_id(from), mermaid_id(to));
        }
        for (cudart, colour) in COLOURS {
            _ = writeln!(text, "  classDef {cudart} fill:{colour},color:#000");
        }
        text
    }

    fn dot(&self) -> String {
        let mut text = String::from(
            "digraph links {\n  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n",
        );
        for Node { package, cudart, .. } in &self.nodes {
            let colour =
                COLOURS.iter().find(|(kind, _)| kind == cudart).map_or("", |(_, colour)| colour);
            _ = writeln!(
                text,
                "  \"{package}\" [fillcolor=\"{colour}\", tooltip=\"cudart {cudart}\"];"
            );
        }
        for Edge { from, to, only } in &self.edges {
            let style = only
                .map(|format| format!(" [style=dashed, label=\"{format}\"]"))
                .unwrap_or_default();
            _ = writeln!(text, "  \"{from}\" -> \"{to}\"{style};");
        }
        text + "}\n"
    }
}

/// The key itself, unless Mermaid would read part of it as a keyword or an arrow.
fn mermaid_id(key: &str) -> String {
    const KEYWORDS: [&str; 12] = [
        "end",
        "graph",
        "flowchart",
        "subgraph",
        "style",
        "class",
        "classdef",
        "linkstyle",
        "click",
        "call",
        "href",
        "default",
    ];
    let is_risky = |word: &str| word.is_empty() || KEYWORDS.contains(&&*word.to_ascii_lowercase());
    if !key.contains('.') && !key.split('-').any(is_risky) {
        return key.to_owned();
    }
    format!("id__{}", key.replace('-', "_h").replace('.', "_d"))
}
