//! Reads one checkout: its packages, and what its recipes and CMake files say about each.

use indexmap::IndexMap;

use base::condition::{CudaVersion, Grid};
use base::finding::{Failure, Finding};
use base::packaging::{CUDART_DEV, Cudart, RUNTIME_WHEEL, Release, SettingKey, SettingValue};
use base::path::folder_of;
use base::requirement::Format;
use base::tree::Tree;
use fleet::model::{DEFAULT_PYTHON, Kind, PerFormat};
use formats::cmake::{self, ChoiceKind, Project};
use formats::{Checkout, Layout, Product, Role, Selection, Source, Versions};

use super::needs::{self, Need, ReleasePin};
use super::note;
use super::wheel::FoundWheel;
use crate::lift::versions;

pub struct FoundRepo {
    pub name: String,
    pub github: Option<String>,
    pub release: Option<Release>,
    /// The command that runs the generator.
    pub generator: String,
    pub versions: Versions,
    pub release_pins: Vec<ReleasePin>,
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
    pub is_noarch: bool,
    pub has_run_export: bool,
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

/// Reads every packaging file, for the CUDA and Python versions that the files themselves name.
fn read(tree: &dyn Tree, layout: &Layout) -> Result<(Checkout, Versions), Failure> {
    let mut selection = Selection { with_generated: true, ..Selection::default() };
    selection.add(layout);
    let grid_of = |versions: &Versions| {
        let pythons = versions
            .pythons
            .first()
            .or(versions.python_floors.first())
            .unwrap_or(&DEFAULT_PYTHON)
            .and_later();
        Grid::new(
            &versions::built_with(versions),
            &if versions.pythons.is_empty() {
                pythons
            } else {
                versions.pythons.iter().copied().collect()
            },
        )
    };
    let first = Checkout::read(tree, &selection, &grid_of(&Versions::default()))?;
    let versions = first.versions();
    let grid = grid_of(&versions);
    Ok((
        if first.grid == grid { first } else { Checkout::read(tree, &selection, &grid)? },
        versions,
    ))
}

pub fn survey(source: &super::Checkout<'_>) -> Result<FoundRepo, Failure> {
    let tree = source.tree;
    let layout = Layout::read(tree);
    let (checkout, versions) = read(tree, &layout)?;
    let mut notes = Vec::new();
    let mut packages: IndexMap<String, Found> = IndexMap::new();
    for product in checkout.products.iter().filter(|product| product.format == Format::Conda) {
        let (name, path) = (&product.name, &product.path);
        let known = packages
            .get(&Format::Wheel.canonical(name))
            .and_then(|found| found.conda.as_ref()?.recipe.as_deref());
        match known {
            Some(folder) if folder == folder_of(path) => {}
            Some(folder) => notes.push(note(
                path,
                product.line,
                format!("`{name}` is also built by {folder}, and is recorded from there"),
            )),
            None if name.is_empty() || name.contains(['{', ' ']) => {
                notes.push(note(
                    path,
                    product.line,
                    format!("the output name `{name}` cannot be worked out without a builder"),
                ));
            }
            None => {
                _ = packages
                    .insert(Format::Wheel.canonical(name), output(&checkout, product, &mut notes))
            }
        }
    }
    let mut release = checkout.release.clone();
    for (wheel, needs) in super::wheel::read_all(tree, &layout, &checkout, &mut notes)? {
        release = release.or(wheel.version.clone());
        let found = packages
            .entry(Format::Wheel.canonical(&wheel.name))
            .or_insert_with(|| Found { key: wheel.name.clone(), ..Found::default() });
        match &found.wheel {
            Some(first) => notes.push(note(
                &base::path::join(&wheel.path, "pyproject.toml"),
                None,
                format!(
                    "`{}` is also built by {}, and is recorded from there",
                    wheel.name, first.path
                ),
            )),
            None => {
                found.needs.extend(needs);
                found.wheel = Some(wheel);
            }
        }
    }

    let project = Project::read(tree);
    for found in packages.values_mut() {
        found.kind = kind(found);
        settle_cudart(found, &project, tree, &versions::built_with(&versions), &mut notes);
    }
    let mut packages: Vec<_> = packages.into_values().collect();
    packages.sort_by_key(|found| {
        [Kind::Library, Kind::Programs, Kind::Extension, Kind::Pure]
            .iter()
            .position(|kind| *kind == found.kind)
    });
    Ok(FoundRepo {
        name: source.name.clone(),
        github: source.github.clone(),
        release: release.or(project.release()),
        generator: formats::generator_command(source.tree),
        versions,
        release_pins: needs::release_pins(&checkout),
        packages,
        notes,
    })
}

fn output(checkout: &Checkout, product: &Product, notes: &mut Vec<Finding>) -> Found {
    let (is_noarch, is_abi3) = match product.source {
        Source::Output { recipe, part } => {
            let recipe = &checkout.recipes[recipe];
            let independent = recipe
                .settings(part)
                .swap_remove(&SettingKey::option("python.version_independent"));
            let is_true = |value: SettingValue| value.to_string().eq_ignore_ascii_case("true");
            (
                recipe.is_noarch(part),
                independent.and_then(|stated| stated.value).is_some_and(is_true),
            )
        }
        _ => (false, false),
    };
    let builds_with = |call: &str| {
        !is_noarch
            && product
                .with_role(Role::Build)
                .any(|site| site.text.replace('\'', "\"").contains(call))
    };

    let hosts_cudart = |site: &formats::Site| {
        site.name == CUDART_DEV && (!is_noarch || !site.list.is_shared_build)
    };
    let conda = FoundConda {
        recipe: Some(folder_of(&product.path).to_owned()),
        name: product.name.clone(),
        place: (product.path.clone(), product.line),
        is_abi3,
        is_noarch,
        has_run_export: product.own(Role::Export).any(|site| site.name == product.name),
        has_python: product.own(Role::Run).any(|site| site.name == "python"),
        has_compiler: builds_with("compiler("),
        has_cuda_compiler: builds_with("compiler(\"cuda"),
        has_cudart_dev: product.with_role(Role::Host).any(hosts_cudart),
        is_dynamic: product.cudart_source().is_some(),
    };
    Found {
        key: product.name.clone(),
        conda: Some(conda),
        needs: needs::read(product, notes),
        ..Found::default()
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
) {
    if found.kind == Kind::Pure {
        return;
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
        let own = tree.scan(&base::path::join(&wheel.path, cmake::LISTS_FILE)).unwrap_or_default();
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
            notes.push(note(&base::path::join(&wheel.path, "pyproject.toml"), None, format!("nothing shows how {} links the CUDA runtime; `audit` can tell from a built wheel", found.key)));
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
        // Leave this file out of `cmake:`, or `render` would edit it or report it on every run.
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
}
