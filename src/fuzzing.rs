//! Entry points for the fuzzers in `fuzz/`. Each panics if a reader or an editor breaks a promise.

use std::collections::{BTreeMap, HashSet};

use author::bump::Bump;
use author::bump::PinChange;
use author::edit::Data;
use author::import::{Checkout, import};
use author::lift::Source;
use author::sync::sync;
use base::change::ChangeSet;
use base::python;
use base::requirement::{Format, Requirement, Spec, check_spec, family, marker};
use fleet::model::Fleet;
use fleet::render::{FileKind, Templates};
use formats::recipe::jinja;
use reconcile::plan::{self, Options};

type Files = BTreeMap<String, String>;

const MANIFEST: &str = r#"
schema: 1
manage: [pins, release, cuda, python, blocks]
release: "26.10"
cuda: ["12.9", "13.3"]
python: ["3.11", "3.12"]
pins: {numpy: ">=2,<3", cmake: ">=4", gcc: {conda: "14"}}
blocks: {cache: {env: {CACHE_KEY: "{name}"}}}
external: {nccl: {bundled: [libnccl.so.2]}, librmm: {release: fleet}}
repos:
  a:
    packages:
      liba:
        cudart: static
        links: [nccl]
        drop: [old]
        cmake: CMakeLists.txt
        conda: {recipe: recipe, blocks: [cache]}
      a:
        kind: extension
        cudart: dynamic
        links: [liba, librmm]
        run: [numpy, {name: mkl, when: {arch: x86_64}}]
        drop: [old]
        conda: {recipe: recipe}
        wheel: {path: python}
"#;

const PYPROJECT: &str = "python/pyproject.toml";

/// In an input, this parts one file from the next.
const SEPARATOR: &str = "\n==>\n";

thread_local! {
    static FLEET: Fleet = Fleet::parse(MANIFEST).expect("a valid manifest");
    static TEMPLATES: Templates = Templates::built_in().expect("valid templates");
}

fn files(all: &[(&str, &str)]) -> Files {
    all.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned())).collect()
}

fn with_options<T>(work: impl FnOnce(Options<'_>) -> T) -> T {
    TEMPLATES.with(|templates| work(Options::new(templates, 2026)))
}

fn plan(files: &Files, kind: FileKind) -> Option<ChangeSet> {
    let only = &[kind];
    FLEET.with(|fleet| {
        with_options(|options| {
            plan::checkout(fleet, &fleet.repos[0], files, &Options { only, ..options }).ok()
        })
    })
}

/// The files are refused, or one patch brings them to rest.
fn comes_to_rest(mut files: Files, kind: FileKind) {
    let Some(first) = plan(&files, kind).filter(|set| !set.changes.is_empty()) else { return };
    files.extend(first.changes.into_iter().filter_map(|change| Some((change.path, change.after?))));
    let second = plan(&files, kind).expect("a patched file is not refused");
    assert_eq!(second.changes, [], "a second patch changes nothing");
}

pub fn recipe(input: &str) {
    let (text, variants) = input.split_once(SEPARATOR).unwrap_or((input, "{}\n"));
    if let Ok(masked) = jinja::mask(text) {
        assert_eq!(masked.yaml.len(), text.len());
    }
    let path = if text.contains("${{") { "recipe/recipe.yaml" } else { "recipe/meta.yaml" };
    let all = [(path, text), ("recipe/conda_build_config.yaml", variants)];
    comes_to_rest(files(&all), FileKind::Recipes);
}

pub fn dependencies(text: &str) {
    let project = "[project]\nname = \"a\"\n\n[tool.rapids-build-backend]\n\
                   matrix-entry = \"cuda_suffixed=true\"\n";
    comes_to_rest(files(&[("dependencies.yaml", text), (PYPROJECT, project)]), FileKind::Wheels);
}

pub fn pyproject(text: &str) {
    comes_to_rest(files(&[(PYPROJECT, text)]), FileKind::Wheels);
}

pub fn requirement(text: &str) {
    let Some(parts) = Requirement::parse(text) else { return };
    assert_eq!(&text[parts.spec_range.clone()], parts.spec);
    family(parts.name);
    if let Some(text) = parts.marker {
        marker::admits(text, base::condition::Arch::X86_64, &[]);
    }
    let (Some(spec), Some(wanted)) = (parts.versions(), Spec::parse(">=2,<3")) else { return };
    let tidy = spec.tidy();
    assert_eq!(Spec::parse(&spec.to_string()).map(|read| read.tidy()), Some(tidy.clone()));
    for format in
        Format::ALL.into_iter().filter(|format| check_spec(*format, &tidy.to_string()).is_ok())
    {
        assert!(spec.means(format, &tidy));
        assert!(wanted.spelled_like(format, &spec).means(format, &wanted));
        spec.with_floor("2").with_cap("3").excluding("2.1").floor();
        spec.at_oldest(format, "2.1");
    }
}

pub fn cmake(text: &str) {
    comes_to_rest(files(&[("CMakeLists.txt", text)]), FileKind::Cmake);
}

/// No `load.py`, however odd, makes an import fail.
pub fn loader(text: &str) {
    let tree = files(&[("pyproject.toml", "[project]\nname = \"liba\"\n"), ("liba/load.py", text)]);
    let checkout = Checkout { name: "a".to_owned(), github: None, tree: &tree };
    with_options(|options| import(&[checkout], &options)).expect("a manifest");
    assert_eq!(python::tokens(text).map(|(_, token)| token).collect::<String>(), text);
    for (statement, _) in python::in_scopes(&python::statements(text)) {
        statement.imports("liba");
    }
}

/// Edits a manifest as one `bump` or `sync` would. The length of the text chooses which.
pub fn editor(text: &str) {
    let (Ok(data), Ok(fleet)) = (Data::read(text), Fleet::parse(text)) else { return };
    assert_eq!(data.written_into(text).as_deref(), Ok(text), "no change leaves every byte");
    let Some(wanted) = edited(text, &fleet, data) else { return };
    let Ok(written) = wanted.written_into(text) else { return };
    let found = Data::read(&written).expect("the edited manifest is YAML");
    assert_eq!(wanted.written_into(&written).as_deref(), Ok(&*written), "it says what is wanted");
    assert_eq!(found.keys(&[]).len(), wanted.keys(&[]).len());
    // Inside a block scalar, a line that starts with `#` is no comment.
    if !text.contains(": |") && !text.contains(": >") {
        for comment in text.lines().map(str::trim).filter(|line| line.starts_with("# ")) {
            assert!(written.contains(comment), "{comment:?} is lost from\n{written}");
        }
    }
}

fn edited(text: &str, fleet: &Fleet, data: Data) -> Option<Data> {
    let mut bump = Bump { fleet, data, notes: Vec::new() };
    let pin = PinChange { spec: None, floor: None, cap: None, lifts_cap: false, excluded: &[] };
    let one = |version: &str| [version.to_owned()];
    let outcome = match text.len() % 8 {
        0 => bump.pin("numpy", &PinChange { spec: Some(">=2.1,<4"), ..pin }),
        1 => bump.pin("cupy", &PinChange { floor: Some("14.2"), excluded: &one("14.3"), ..pin }),
        2 => bump.release("27.02", None),
        3 => bump.cuda(&one("14.0"), &[]),
        4 => bump.cuda(&[], &one("12")),
        5 => bump.python(&one("3.15"), &one("3.11")),
        choice => return synced(text, fleet, choice == 6),
    };
    outcome.ok().map(|()| bump.data)
}

/// The data after a `sync` of the first repo with a checkout that has a recipe and a wheel.
fn synced(text: &str, fleet: &Fleet, is_for_fleet: bool) -> Option<Data> {
    let recipe = "package: {name: a}\nrequirements:\n  run:\n    - numpy >=2.2\n    - zarr <4\n";
    let project = "[project]\nname = \"a\"\ndependencies = [\"numpy>=2.3\", \"zarr<4\"]\n";
    let tree = files(&[("recipe/recipe.yaml", recipe), (PYPROJECT, project)]);
    let repo = fleet.repos.first()?.name.clone();
    let sources = [Source { repo, tree: &tree, behind: HashSet::new(), undecided: HashSet::new() }];
    Some(with_options(|options| sync(text, fleet, &sources, &options, is_for_fleet)).ok()?.data)
}
