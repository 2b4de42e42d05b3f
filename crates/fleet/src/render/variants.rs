//! The view behind a generated `conda_build_config.yaml`.

use indexmap::IndexMap;
use serde::Serialize;

use base::requirement::Format;
use base::requirement::names::COMPILER;

use super::recipe::builds;
use crate::model::{Fleet, Recipe, Version};

#[derive(Serialize)]
pub struct Variants {
    variants: Vec<(String, Vec<String>)>,
}

/// The declared variants, over what `compiler()` and `stdlib()` need to resolve on conda-forge.
pub fn variants(fleet: &Fleet, recipe: &Recipe) -> Variants {
    let languages: Vec<_> = builds(fleet, recipe).flat_map(|(_, build)| &build.compilers).collect();
    let mut variants = IndexMap::new();
    let mut require =
        |key: &str, value: &str| variants.insert(key.to_owned(), vec![value.to_owned()]);
    if !languages.is_empty() {
        require("c_stdlib", "sysroot");
        require("c_stdlib_version", "2.28");
    }
    if languages.iter().any(|language| *language == "cuda") {
        require("cuda_compiler", "cuda-nvcc");
    }
    let repo = builds(fleet, recipe).next().and_then(|(package, _)| fleet.repo_of(package));
    let pins = fleet.pins_for(repo, Format::Conda, COMPILER, COMPILER);
    let pinned = pins.iter().find_map(|pin| match pin.choices.conda.as_ref()?.last()? {
        (_, Version::Spec(spec)) => spec.series(Format::Conda),
        _ => None,
    });
    if let (Some(version), false) = (pinned, languages.is_empty()) {
        require("c_compiler_version", version);
        require("cxx_compiler_version", version);
    }
    variants.extend(recipe.variants.clone());
    Variants { variants: variants.into_iter().collect() }
}
