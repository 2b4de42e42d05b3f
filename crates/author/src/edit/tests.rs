use base::condition::CudaVersion;
use base::requirement::Format;
use serde_json::json;

use super::*;

const MANIFEST: &str = r#"schema: 1
defaults: {cudart: static, run: [numpy]}
pins:
  # Held for the docs.
  numpy: {spec: ">=2", lists: {docs: ">=2.2"}}
  scipy: ">=1"
repos:
  one:
    defaults: {cudart: dynamic}
    pins: {numpy: ">=2.1"}
    packages:
      a:
        conda: {recipe: recipes/a}
        wheel: {path: python/a}
  two:
    packages:
      b: {run: [{name: scipy, spec: ">=1.1"}]}
"#;

fn data() -> Data {
    Data::read(MANIFEST).unwrap()
}

fn path(dotted: &str) -> KeyPath {
    key_path(dotted.split('.'))
}

#[test]
fn every_place_of_a_pin_says_whose_it_is() {
    let found: Vec<_> =
        data().pins().into_iter().map(|pin| (pin.path.join("."), pin.holder)).collect();
    let expected = [
        ("pins.numpy", Holder::Fleet),
        ("pins.scipy", Holder::Fleet),
        ("repos.one.pins.numpy", Holder::Repo("one".into())),
        ("pins.numpy.lists.docs", Holder::List("docs".into())),
        ("repos.two.packages.b.run.0.spec", Holder::Dependency),
    ];
    assert_eq!(found, expected.map(|(path, holder)| (path.to_owned(), holder)));
}

#[test]
fn a_repos_default_comes_before_the_fleets() {
    let data = data();
    let inherited = |package: &str, key| data.inherited(&path(package), &[key]).cloned();
    assert_eq!(inherited("repos.one.packages.a", "cudart"), Some(json!("dynamic")));
    assert_eq!(inherited("repos.two.packages.b", "cudart"), Some(json!("static")));
    assert_eq!(inherited("repos.two.packages.b", "license"), None);
}

#[test]
fn removing_a_dependency_from_one_format_keeps_it_in_the_other() {
    let (mut data, package) = (data(), path("repos.one.packages.a"));
    lists::replace(&mut data, &package, "run", Format::Wheel, "numpy", Vec::new());
    assert_eq!(data.get(&below(&package, &["run"])), Some(&json!([])));
    assert_eq!(data.texts(&below(&package, &["conda", "run"])), ["numpy"]);
    assert_eq!(data.texts(&path("defaults.run")), ["numpy"]);
}

#[test]
fn a_new_pin_takes_its_sorted_place_and_every_other_line_stays() {
    let mut data = data();
    data.set(&path("pins.pandas"), ">=3");
    let expected = MANIFEST.replace("  scipy: \">=1\"\n", "  pandas: \">=3\"\n  scipy: \">=1\"\n");
    assert_eq!(data.written_into(MANIFEST).unwrap(), expected);
}

#[test]
fn removing_the_last_key_removes_only_as_many_levels_as_asked() {
    let mut data = data();
    data.remove(&path("repos.one.pins.numpy"), 1);
    assert_eq!(data.keys(&path("repos.one")), ["defaults", "packages"]);
}

#[test]
fn a_table_of_specs_is_written_in_its_shortest_form() {
    let toolkits = [12, 13].map(CudaVersion::first_of);
    let written = |pin| SpecTable::read(&pin, &toolkits).written(None);
    assert_eq!(written(json!({"conda": ">=2,<3", "wheel": "<3,>=2.0"})), json!("<3,>=2.0"));
    assert_eq!(written(json!({"cuda": {"12": ">=1", "13": ">=1"}})), json!(">=1"));
    let by_major = json!({"cuda": {"12": ">=1", "13": ">=2"}});
    assert_eq!(written(by_major.clone()), by_major);
}
