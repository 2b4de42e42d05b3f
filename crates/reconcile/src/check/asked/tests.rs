//! The patcher is made to go wrong on purpose, and the check must stop each wrong edit.

use std::cell::RefCell;
use std::collections::BTreeMap;

use base::change::ChangeSet;
use base::finding::Finding;
use base::tree::Tree;
use fleet::model::Fleet;
use fleet::render::Templates;

use crate::check::{self, State};
use crate::plan::{self, Options};

const RECIPE_PATH: &str = "recipe/recipe.yaml";
const PYPROJECT_PATH: &str = "pyproject.toml";

const RECIPE: &str = "\
recipe: {name: split, version: '1.0'}
build:
  script:
    content: make
    env:
      JOBS: '4'
outputs:
  - package: {name: demo}
    about:
      license: MIT
    requirements:
      host:
        - cython >=3  # for the buffers
        - zlib
      run:
        - python >=3.11
        - attrs >=1
        - numpy >=1.2,<3  # 3 breaks the ABI
        - scipy >=1.2
        - if: osx
          then: appnope >=0.1
";

const PYPROJECT: &str = "\
[project]
name = \"demo\"
version = \"1.0\"
requires-python = \">=3.11\"
dependencies = [
    # Keep this sorted.
    \"attrs>=1\",
    \"numpy[typing]>=1.2,<3; os_name == 'posix'\",
    \"scipy>=1.2\",
]
";

/// A file, a text that the patcher leaves in it, and what it wrongly writes in its place.
type Fault = (&'static str, &'static str, &'static str);

thread_local! {
    static FAULT: RefCell<Option<(Fault, &'static str)>> = const { RefCell::new(None) };
}

/// What the patcher writes, with the fault of the running test once the text has its trigger.
pub fn sabotaged(path: &str, text: String) -> String {
    match FAULT.with_borrow(|fault| *fault) {
        Some(((own, right, wrong), trigger)) if own == path && text.contains(trigger) => {
            text.replacen(right, wrong, 1)
        }
        _ => text,
    }
}

/// It asks for a new floor of numpy, a new floor of cython, and whatever `package` adds.
fn fleet(package: &str) -> Fleet {
    let manifest = format!(
        "schema: 1\nmanage: [pins, blocks]\nrelease: '1.0'\n\
         pins: {{numpy: {{within: '>=2.7'}}, cython: '>=3.1'}}\n\
         repos: {{demo: {{packages: {{demo: {{kind: pure, wheel: {{path: ., suffix: false}}, {package}}}}}}}}}\n"
    );
    Fleet::parse(&manifest).unwrap()
}

fn files() -> BTreeMap<String, String> {
    let files = [(RECIPE_PATH, RECIPE), (PYPROJECT_PATH, PYPROJECT)];
    BTreeMap::from(files.map(|(path, text)| (path.to_owned(), text.to_owned())))
}

fn plan(package: &str, fault: Option<(Fault, &'static str)>) -> ChangeSet {
    let (fleet, templates) = (fleet(package), Templates::built_in().unwrap());
    FAULT.set(fault);
    plan::checkout(&fleet, &fleet.repos[0], &files(), &Options::new(&templates, 2026)).unwrap()
}

const PLAIN: &str = "conda: {recipe: recipe}";

/// Sees that the text which sets the fault off is not written, and that a step gives the cause.
#[track_caller]
fn is_stopped(package: &str, trigger: &'static str, fault: Fault, cause: &str) {
    let has_trigger = |set: &ChangeSet| {
        set.changes.iter().any(|change| {
            change.path == fault.0 && change.after.as_ref().unwrap().contains(trigger)
        })
    };
    let clean = plan(package, None);
    assert!(has_trigger(&clean) && clean.findings.is_empty(), "{clean:?}");
    let set = plan(package, Some((fault, trigger)));
    assert!(!has_trigger(&set), "{fault:?} was written: {set:?}");
    let helps: Vec<_> = set.findings.iter().filter_map(|finding| finding.help.as_deref()).collect();
    assert!(helps.iter().any(|help| help.contains(cause)), "{fault:?}: {helps:?}");
}

#[test]
fn a_new_spec_that_harms_its_entry_is_stopped() {
    for (fault, cause) in [
        ((RECIPE_PATH, "2.7,<3", "2.7"), "into `numpy >=2.7`"),
        ((RECIPE_PATH, "2.7,<3", "2.7,<2.9"), "into `numpy >=2.7,<2.9`"),
        ((RECIPE_PATH, "  # 3 breaks the ABI", ""), "remove the comment on line 18"),
        ((PYPROJECT_PATH, "[typing]", ""), "turn `numpy[typing]"),
        ((PYPROJECT_PATH, "; os_name == 'posix'", ""), "turn `numpy[typing]"),
    ] {
        is_stopped(PLAIN, "2.7", fault, cause);
    }
}

#[test]
fn a_new_spec_that_harms_something_else_is_stopped() {
    for (fault, cause) in [
        ((RECIPE_PATH, "scipy >=1.2", "scipy >=2.7"), "turn `scipy >=1.2`"),
        ((RECIPE_PATH, "appnope >=0.1", "appnope >=2"), "change line 21"),
        ((RECIPE_PATH, "if: osx", "if: linux"), "`appnope >=0.1`"),
        ((RECIPE_PATH, "        - zlib\n", ""), "remove `zlib`"),
        ((RECIPE_PATH, "- zlib\n", "- zlib\n        - zlib\n"), "add `zlib`"),
        (
            (
                RECIPE_PATH,
                "- python >=3.11\n        - attrs >=1",
                "- attrs >=1\n        - python >=3.11",
            ),
            "move `attrs >=1`",
        ),
        ((RECIPE_PATH, "JOBS: '4'", "JOBS: '1'"), "the script variable JOBS"),
        ((RECIPE_PATH, "MIT", "BSD"), "change line 10"),
        ((PYPROJECT_PATH, ">=3.11", ">=3.12"), "`>=3.11`"),
        ((PYPROJECT_PATH, "    # Keep this sorted.\n", ""), "remove the comment on line 6"),
        ((PYPROJECT_PATH, "name = ", "name  = "), "change line 2"),
    ] {
        is_stopped(PLAIN, "2.7", fault, cause);
    }
}

#[test]
fn a_new_setting_that_hides_inherited_ones_is_stopped() {
    let package = "conda: {recipe: recipe, settings: {string: plain}}";
    let own_script = "    build:\n      script: {content: make}\n      string";
    is_stopped(
        package,
        "plain",
        (RECIPE_PATH, "    build:\n      string", own_script),
        "the script variable JOBS",
    );
    is_stopped(
        package,
        "plain",
        (RECIPE_PATH, "content: make", "content: make all"),
        "the build command",
    );
}

#[test]
fn an_addition_or_a_removal_that_takes_more_along_is_stopped() {
    let adds = "run: [zarr], conda: {recipe: recipe}";
    is_stopped(
        adds,
        "zarr",
        (RECIPE_PATH, "    about:\n      license: MIT\n", ""),
        "change line 9",
    );
    let replaces = "run: [zarr], drop: [attrs], conda: {recipe: recipe}";
    is_stopped(
        replaces,
        "zarr",
        (RECIPE_PATH, "        - scipy >=1.2\n", ""),
        "remove `scipy >=1.2`",
    );
}

#[test]
fn the_other_edits_of_the_file_are_still_made() {
    let set = plan(PLAIN, Some(((RECIPE_PATH, "2.7,<3", "2.7"), "2.7")));
    let recipe = set.changes.iter().find(|change| change.path == RECIPE_PATH).unwrap();
    assert_eq!(recipe.after, Some(RECIPE.replace("cython >=3 ", "cython >=3.1 ")));
}

#[test]
fn a_file_that_the_patcher_skips_is_named() {
    for skipped in [RECIPE_PATH, PYPROJECT_PATH] {
        let mut set = plan(PLAIN, None);
        set.changes.retain(|change| change.path != skipped);
        let (fleet, templates) = (fleet(PLAIN), Templates::built_in().unwrap());
        let checkouts = [(&fleet.repos[0], &files() as &dyn Tree)];
        let options = Options::new(&templates, 2026);
        let steps = check::result(&fleet, &checkouts, &options, &set, State::Planned);
        let names_it =
            |step: &Finding| step.message.starts_with(&format!("{skipped} still has `numpy"));
        assert!(steps.iter().any(names_it), "{steps:?}");
    }
}
