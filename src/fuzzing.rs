//! Entry points for the fuzzers in `fuzz/`. Each panics if a reader breaks a promise.

use std::collections::BTreeMap;

use crate::change::ChangeSet;
use crate::checkout::recipe::jinja;
use crate::import::{Checkout, import};
use crate::model::Fleet;
use crate::patch::wheel_entry::Wish;
use crate::plan::{self, Options};
use crate::render::{FileKind, Templates};
use crate::requirement::{Format, Parts, check_spec, family, same_spec, tidy_spec};

type Files = BTreeMap<String, String>;

const MANIFEST: &str = r#"
schema: 1
release: "26.10"
pins: {numpy: ">=2,<3"}
external: {nccl: {bundled: [libnccl.so.2]}}
repos:
  a:
    packages:
      liba: {cudart: static, links: [nccl], drop: [old], cmake: CMakeLists.txt, conda: {recipe: recipe}}
      a: {kind: extension, cudart: dynamic, links: [liba], run: [numpy], conda: {recipe: recipe}}
"#;

thread_local! {
    static FLEET: Fleet = Fleet::parse(MANIFEST).expect("a valid manifest");
    static TEMPLATES: Templates = Templates::built_in().expect("valid templates");
}

fn plan(files: &Files, kind: FileKind) -> Option<ChangeSet> {
    FLEET.with(|fleet| {
        TEMPLATES.with(|templates| {
            let options = Options { templates, only: &[kind], cuda: None, adopt: false, year: 0 };
            plan::checkout(fleet, &fleet.repos[0], files, &options).ok()
        })
    })
}

/// A file is refused, or one patch brings it to rest.
fn comes_to_rest(path: &str, text: &str, kind: FileKind) {
    let mut files = Files::from([(path.to_owned(), text.to_owned())]);
    let Some(first) = plan(&files, kind).filter(|set| !set.changes.is_empty()) else { return };
    files.extend(first.changes.into_iter().filter_map(|change| Some((change.path, change.after?))));
    let second = plan(&files, kind).expect("a patched file is not refused");
    assert_eq!(second.changes, [], "a second patch changes nothing");
}

pub fn recipe(text: &str) {
    if let Ok(masked) = jinja::mask(text) {
        assert_eq!(masked.yaml.len(), text.len());
    }
    let path = if text.contains("${{") { "recipe/recipe.yaml" } else { "recipe/meta.yaml" };
    comes_to_rest(path, text, FileKind::Recipes);
}

pub fn requirement(text: &str) {
    let Some(parts) = Parts::split(text) else { return };
    assert_eq!(&text[parts.spec_range.clone()], parts.spec);
    family(parts.name);
    let tidy = tidy_spec(parts.spec);
    for format in Format::ALL.into_iter().filter(|format| check_spec(*format, &tidy).is_ok()) {
        assert!(same_spec(format, parts.spec, &tidy));
    }
    let wish = Wish { spec: Some(">=2,<3".to_owned()), extras: ["extra".to_owned()].into() };
    if let Some(changed) = wish.applied_to(text) {
        assert_eq!(wish.applied_to(&changed), None);
        let after = Parts::split(&changed).expect("still a dependency");
        assert_eq!((after.name, after.marker), (parts.name, parts.marker));
    }
}

pub fn cmake(text: &str) {
    comes_to_rest("CMakeLists.txt", text, FileKind::Cmake);
}

/// No `load.py`, however odd, makes an import fail.
pub fn loader(text: &str) {
    let files = [("pyproject.toml", "[project]\nname = \"liba\"\n"), ("liba/load.py", text)];
    let tree = Files::from(files.map(|(path, text)| (path.to_owned(), text.to_owned())));
    import(&[Checkout { name: "a".to_owned(), github: None, tree: &tree }]).expect("a manifest");
}
