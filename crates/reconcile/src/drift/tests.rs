//! The comparison, on checkouts in memory.

use std::collections::BTreeMap;

use fleet::model::Fleet;
use fleet::render::Templates;

use super::{Drift, Subject};
use crate::plan::{Options, Planner};

const PATH: &str = "recipe/recipe.yaml";

/// The drifts of a recipe whose `requirements` are given, under these pins.
fn drifts(pins: &str, context: &str, requirements: &str) -> Vec<Drift> {
    let manifest = format!(
        "schema: 1\nmanage: [pins, python]\nrelease: '1.0'\npython: ['3.12']\npins: {pins}\n\
         repos: {{demo: {{packages: {{demo: {{kind: pure, conda: {{recipe: recipe}}}}}}}}}}\n"
    );
    let recipe = format!(
        "context: {context}\npackage: {{name: demo, version: '1.0'}}\nrequirements:\n{requirements}"
    );
    let (fleet, templates) = (Fleet::parse(&manifest).unwrap(), Templates::built_in().unwrap());
    let (tree, options) =
        (BTreeMap::from([(PATH.to_owned(), recipe)]), Options::new(&templates, 2026));
    let planner = Planner::new(&fleet, &fleet.repos[0], &tree, &options).unwrap();
    planner.compare(&planner.read().unwrap()).drifts
}

#[test]
fn a_spec_that_means_the_same_is_no_drift() {
    assert!(drifts("{numpy: '>=2.0,<3'}", "{}", "  run:\n    - numpy <3.0, >=2\n").is_empty());
}

#[test]
fn a_spec_that_differs_is_one_edit_with_its_line_and_origin() {
    let [drift] = &drifts("{numpy: '>=2.1'}", "{}", "  run:\n    - numpy >=2\n")[..] else {
        panic!()
    };
    assert!(matches!(&drift.subject, Subject::Spec { identity, .. } if identity == "numpy"));
    assert_eq!((drift.path.as_str(), drift.line), (PATH, Some(5)));
    assert_eq!(drift.origin.map(|at| at.line), Some(5));
    assert_eq!(drift.actions().len(), 1);
}

#[test]
fn a_variable_whose_readers_disagree_is_a_step() {
    let entries = "  run:\n    - numpy ${{ shared }}\n    - scipy ${{ shared }}\n";
    let found = drifts("{numpy: '>=2.1', scipy: '>=2'}", "{shared: '>=2'}", entries);
    let [drift] = &found[..] else { panic!("{found:?}") };
    assert!(drift.is_difference() && drift.actions().is_empty());
}

#[test]
fn a_variable_holds_a_python_version_only_if_python_reads_it() {
    let entries = "  run:\n    - python >=${{ oldest }}\n    - pytorch >=${{ py_min }}\n";
    let found = drifts("{}", "{oldest: '3.11', py_min: '3.11'}", entries);
    let [drift] = &found[..] else { panic!("{found:?}") };
    assert_eq!(drift.subject, Subject::Python);
    assert!(drift.message.contains("oldest"), "{}", drift.message);
}
