//! Reads one checkout: its packages, and what its recipes and CMake files say about each.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};

use super::needs::{Need, Role, Sighting, Spec, forms};
use super::wheel::FoundWheel;
use super::{Checkout, note};
use crate::checkout::cmake::{self, ChoiceKind, Project};
use crate::checkout::dependencies::{DEPENDENCIES_FILE, Dependencies};
use crate::checkout::recipe::{self, Entry, Part, Recipe};
use crate::checkout::{self, Layout};
use crate::condition::{Cell, CudaVersion};
use crate::finding::Finding;
use crate::model::{
    CUDA_VERSION, CUDART, CUDART_DEV, Cudart, DEFAULT_TOOLKITS, Kind, PerFormat, RUNTIME_WHEEL,
    Release,
};
use crate::path::folder_of;
use crate::requirement::{Format, check_spec};
use crate::rules::input::USAGE;
use crate::tree::Tree;
use crate::yaml::Node;

pub struct FoundRepo {
    pub name: String,
    pub github: Option<String>,
    pub release: Option<Release>,
    pub toolkits: Vec<CudaVersion>,
    pub packages: Vec<Found>,
    pub notes: Vec<Finding>,
}

#[derive(Default)]
pub struct Found {
    pub key: String,
    pub kind: Kind,
    pub cudart: PerFormat<Cudart>,
    pub vendors_cudart: bool,
    pub cmake: Option<String>,
    pub conda: Option<FoundConda>,
    pub wheel: Option<FoundWheel>,
    pub needs: Vec<Need>,
}

#[derive(Default)]
pub struct FoundConda {
    /// `None` for a package that others build.
    pub recipe: Option<String>,
    pub name: String,
    pub is_abi3: bool,
    place: (String, usize),
    has_python: bool,
    has_compiler: bool,
    has_cuda_compiler: bool,
    has_cudart_dev: bool,
    is_dynamic: bool,
}

impl FoundConda {
    pub fn built_elsewhere(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

pub fn survey(checkout: &Checkout<'_>) -> Result<FoundRepo, Finding> {
    let tree = checkout.tree;
    let layout = Layout::read(tree);
    let toolkits = toolkits(tree)?;
    let cells = Cell::grid(&toolkits);
    let mut notes = Vec::new();
    let mut packages: IndexMap<String, Found> = IndexMap::new();

    // Backwards within a folder, so that recipe.yaml speaks for a package before meta.yaml.
    for path in layout
        .recipes
        .chunk_by(|one, other| folder_of(one) == folder_of(other))
        .flat_map(|same| same.iter().rev())
    {
        let Some(recipe) = Recipe::read(tree, path, &cells)? else { continue };
        for (name, part) in recipe.outputs() {
            let known = packages
                .get(&Format::Wheel.canonical(name))
                .and_then(|found| found.conda.as_ref()?.recipe.as_deref());
            match known {
                Some(folder) if folder == folder_of(path) => {}
                Some(folder) => notes.push(note(
                    path,
                    part.line,
                    format!("`{name}` is also built by {folder}, and is recorded from there"),
                )),
                None if name.is_empty() || name.contains(['{', ' ']) => {
                    notes.push(note(
                        path,
                        part.line,
                        format!("the output name `{name}` cannot be worked out without a builder"),
                    ));
                }
                None => {
                    _ = packages.insert(
                        Format::Wheel.canonical(name),
                        output(&recipe, name, part, &mut notes),
                    )
                }
            }
        }
    }
    let mut release = checkout::release(tree)?;
    for (wheel, needs) in super::wheel::read_all(tree, &layout, &cells, &mut notes)? {
        release = release.or(wheel.version.clone());
        let found = packages
            .entry(Format::Wheel.canonical(&wheel.name))
            .or_insert_with(|| Found { key: wheel.name.clone(), ..Found::default() });
        if found.wheel.is_none() {
            found.needs.extend(needs);
            found.wheel = Some(wheel);
        }
    }
    if packages.is_empty() {
        let finding =
            Finding::new(USAGE, format!("{} holds no conda recipe and no wheel", checkout.name));
        return Err(
            finding.help("name the root of a checkout; for a folder of checkouts, name each one")
        );
    }

    let project = Project::read(tree);
    for found in packages.values_mut() {
        found.kind = kind(found);
        settle_cudart(found, &project, tree, &toolkits, &mut notes)?;
    }
    let mut packages: Vec<_> = packages.into_values().collect();
    packages.sort_by_key(|found| {
        [Kind::Library, Kind::Programs, Kind::Extension, Kind::Pure]
            .iter()
            .position(|kind| *kind == found.kind)
    });
    Ok(FoundRepo {
        name: checkout.name.clone(),
        github: checkout.github.clone(),
        release: release.or(project.release()),
        toolkits,
        packages,
        notes,
    })
}

/// The newest version of each CUDA major that `dependencies.yaml` makes environments for.
fn toolkits(tree: &dyn Tree) -> Result<Vec<CudaVersion>, Finding> {
    let file = Dependencies::read(tree, DEPENDENCIES_FILE)?;
    let files = file.iter().filter_map(|file| file.root.get("files")).flat_map(Node::entries);
    let listed =
        files.filter_map(|(_, file)| file.get("matrix")?.get("cuda")).flat_map(Node::items);
    let mut versions: Vec<_> =
        listed.filter_map(|version| CudaVersion::parse(version.text()?)).collect();
    versions.sort();
    let newest: BTreeMap<_, _> =
        versions.into_iter().map(|version| (version.major, version)).collect();
    Ok(if newest.is_empty() { DEFAULT_TOOLKITS.to_vec() } else { newest.into_values().collect() })
}

fn output(recipe: &Recipe, name: &str, part: &Part, notes: &mut Vec<Finding>) -> Found {
    let with_shared = || std::iter::once(part).chain(recipe.shared_build(part));
    let builds_with = |call: &str| {
        with_shared().flat_map(|part| &part.build).any(|entry| entry.name.starts_with(call))
    };
    let build = part.node.get("build");
    let is_noarch = build.is_some_and(|build| build.get("noarch").is_some());
    let independent = build.and_then(|build| {
        build
            .get("python_version_independent")
            .or_else(|| build.get("python")?.get("version_independent"))
    });
    let conda = FoundConda {
        recipe: Some(folder_of(&recipe.path).to_owned()),
        name: name.to_owned(),
        place: (recipe.path.clone(), part.line),
        is_abi3: independent.and_then(Node::text) == Some("true"),
        has_python: part.run.iter().any(|entry| entry.name == "python"),
        has_compiler: !is_noarch && builds_with("compiler("),
        has_cuda_compiler: !is_noarch && builds_with("compiler(\"cuda"),
        has_cudart_dev: recipe.hosts(part).any(|entry| entry.name == CUDART_DEV)
            && (!is_noarch || part.host.iter().any(|entry| entry.name == CUDART_DEV)),
        is_dynamic: recipe.cudart_source(part).is_some(),
    };

    let mut needs = Vec::new();
    for (role, entries) in [(Role::Run, &part.run), (Role::Constraint, &part.constraints)] {
        for name in names(entries.iter()) {
            let need = conda_need(recipe, part, name, role, &named(entries.iter(), name));
            let is_derived = name == CUDA_VERSION
                || name == CUDART && role == Role::Run
                || name == "python"
                    && entries.iter().any(|entry| entry.name == name && entry.is_bare());
            match need {
                Ok(need) if is_derived => needs.push(Need { role: Role::Bystander, ..need }),
                Ok(need) => needs.push(need),
                Err((line, why)) => {
                    notes.push(note(
                        &recipe.path,
                        line,
                        format!("`{name}` is not recorded: {why}"),
                    ));
                    needs.push(opaque(name));
                }
            }
        }
    }
    let unaccompanied = with_shared().flat_map(|part| part.host.iter().chain(&part.build));
    for name in names(unaccompanied.clone()) {
        let entries = named(unaccompanied.clone(), name);
        let is_exported = part.run.iter().all(|entry| entry.name != name)
            && recipe.cells_of(part).all(|cell| recipe.export(part, name, name, cell).is_some());
        if is_exported
            && let Ok(need) = conda_need(recipe, part, name, Role::Exported, &entries[..1])
        {
            needs.push(need);
        }
        let is_led = |entry: &&&Entry| {
            recipe.hosts(part).any(|host| std::ptr::eq(host, **entry)) && part.has_spec_for(name)
        };
        for entry in entries.iter().filter(|entry| !entry.is_bare() && !is_led(entry)) {
            needs.push(
                conda_need(recipe, part, name, Role::Bystander, &[entry])
                    .unwrap_or_else(|_| opaque(name)),
            );
        }
    }
    Found { key: name.to_owned(), conda: Some(conda), needs, ..Found::default() }
}

fn names<'a>(entries: impl Iterator<Item = &'a Entry>) -> IndexSet<&'a str> {
    entries
        .map(|entry| &*entry.name)
        .filter(|name| !name.starts_with("compiler(") && !name.starts_with("stdlib("))
        .collect()
}

fn named<'a>(entries: impl Iterator<Item = &'a Entry>, name: &str) -> Vec<&'a Entry> {
    entries.filter(|entry| entry.name == name).collect()
}

fn opaque(name: &str) -> Need {
    let sighting = Sighting { name: name.to_owned(), extras: Vec::new(), spec: Spec::Opaque };
    Need {
        key: name.to_owned(),
        format: Format::Conda,
        role: Role::Bystander,
        forms: vec![(Default::default(), sighting)],
        is_hosted: false,
    }
}

fn conda_need(
    recipe: &Recipe,
    part: &Part,
    name: &str,
    role: Role,
    entries: &[&Entry],
) -> Result<Need, (usize, &'static str)> {
    let line = entries.first().map_or(part.line, |entry| entry.line);
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        || name.ends_with(['.', '-'])
    {
        return Err((line, "its name cannot be worked out without a builder"));
    }
    let mut seen = Vec::new();
    for cell in 0..recipe.cells.len() {
        let holding: Vec<_> = entries.iter().filter(|entry| entry.may_hold(cell)).collect();
        if holding.iter().any(|entry| entry.holds[cell].is_none()) && part.exists[cell].is_some() {
            return Err((
                line,
                "its condition is about more than the CUDA version and the architecture",
            ));
        }
        let mut specs: Vec<_> = holding.iter().map(|entry| spec(entry, cell)).collect();
        specs.dedup();
        let spec = if specs.len() > 1 { Some(Spec::Opaque) } else { specs.pop() };
        seen.push(spec.map(|spec| Sighting { name: name.to_owned(), extras: Vec::new(), spec }));
    }
    let is_hosted = recipe
        .hosts(part)
        .any(|entry| entry.name == name || entry.name.strip_suffix("-dev") == Some(name));
    Ok(Need {
        key: name.to_owned(),
        format: Format::Conda,
        role,
        forms: forms(&seen, &recipe.cells),
        is_hosted,
    })
}

fn spec(entry: &Entry, cell: usize) -> Spec {
    let follows_version = entry.text.contains("pin_subpackage(")
        || matches!(&entry.spec, recipe::Spec::Variable { name, .. } if matches!(&**name, "version" | "minor_version"));
    match &entry.values[cell] {
        _ if follows_version => Spec::Release(None),
        Some(text) if text.is_empty() || text == "*" => Spec::Text(String::new()),
        Some(text) if check_spec(Format::Conda, text).is_ok() && !text.contains("0.0.0a0") => {
            Spec::Text(text.clone())
        }
        _ => Spec::Opaque,
    }
}

fn kind(found: &Found) -> Kind {
    let (conda, wheel) = (found.conda.as_ref(), found.wheel.as_ref());
    let is_named =
        |endings: &[&str]| found.key.split(['-', '_']).skip(1).any(|word| endings.contains(&word));
    let has_python =
        conda.map_or(wheel.is_some() && !found.key.starts_with("lib"), |conda| conda.has_python);
    let is_compiled = conda
        .is_some_and(|conda| conda.has_compiler || conda.has_cudart_dev || conda.is_dynamic)
        || wheel.is_some_and(|wheel| wheel.is_scikit_build);
    match () {
        () if wheel.is_some_and(|wheel| wheel.loader.is_some()) => Kind::Library,
        () if is_named(&["tests", "test", "example", "examples"])
            || !has_python && is_named(&["bench", "benchmarks"]) =>
        {
            Kind::Programs
        }
        () if !has_python => Kind::Library,
        () if is_compiled => Kind::Extension,
        () => Kind::Pure,
    }
}

/// The recipe has the last word. CMake tells static from none, and is bound where it agrees.
fn settle_cudart(
    found: &mut Found,
    project: &Project,
    tree: &dyn Tree,
    toolkits: &[CudaVersion],
    notes: &mut Vec<Finding>,
) -> Result<(), Finding> {
    if found.kind == Kind::Pure {
        return Ok(());
    }
    let file = project.file_of(&found.key, found.wheel.as_ref().map(|wheel| &*wheel.path));
    let choices = file.map_or(&[][..], |file| &file.choices);
    let verdict = cmake::verdict(choices);
    let recorded = match &found.conda {
        Some(conda) if conda.is_dynamic => Cudart::Dynamic,
        Some(_)
            if let Some(verdict) =
                verdict.filter(|_| !toolkits.iter().any(|cuda| cuda.has_cudart_package())) =>
        {
            verdict
        }
        Some(conda)
            if conda.has_cudart_dev
                || !choices.is_empty()
                || conda.has_cuda_compiler && file.is_none() =>
        {
            Cudart::Static
        }
        Some(_) => Cudart::None,
        None => verdict.unwrap_or_default(),
    };
    found.cudart = PerFormat { conda: recorded, wheel: recorded };
    if let Some(wheel) = &found.wheel {
        let own =
            tree.read(&crate::model::join(&wheel.path, cmake::LISTS_FILE))?.unwrap_or_default();
        let is_fixed = verdict == Some(Cudart::Dynamic)
            && choices.iter().all(|choice| choice.kind != ChoiceKind::Variable)
            && !own.contains("STATIC_RUNTIME ON");
        if found.needs.iter().any(|need| need.format == Format::Wheel && need.key == RUNTIME_WHEEL)
        {
            found.cudart.wheel = Cudart::Dynamic;
        } else if recorded == Cudart::Dynamic {
            // With no runtime to depend on, a wheel either holds a copy or needs none.
            (found.cudart.wheel, found.vendors_cudart) =
                if is_fixed { (Cudart::Dynamic, true) } else { (Cudart::Static, false) };
        } else if found.conda.is_none() && choices.is_empty() {
            notes.push(note(&crate::model::join(&wheel.path, "pyproject.toml"), None, format!("nothing shows how {} links the CUDA runtime; `audit` can tell from a built wheel", found.key)));
        }
    }
    match (file, verdict, &found.conda) {
        (Some(file), Some(verdict), Some(conda)) if verdict != recorded => {
            let message = format!(
                "{} is recorded as {recorded}, as its recipe says; {} says {verdict} and is not bound",
                found.key, file.path
            );
            notes.push(note(&conda.place.0, conda.place.1, message));
        }
        // Bound, it would have a literal patched, or a variable reported on every run.
        (Some(file), Some(verdict), _)
            if choices.iter().any(|choice| {
                choice.kind != ChoiceKind::Link && choice.cudart != Some(verdict)
            }) =>
        {
            let message = format!(
                "this file does not choose one runtime throughout, and is not bound to {}",
                found.key
            );
            notes.push(note(&file.path, choices.first().map(|choice| choice.line), message));
        }
        (Some(file), Some(_), _) => found.cmake = Some(file.path.clone()),
        _ => {}
    }
    Ok(())
}
