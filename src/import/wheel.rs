//! Reads a checkout's wheels: `pyproject.toml`, its dependencies, `load.py` and the wheel script.

use indexmap::IndexMap;

use super::needs::{Need, Role, Sighting, Spec, forms, pinned_release};
use super::note;
use crate::checkout::Layout;
use crate::checkout::dependencies::{Declared, declared, marker_admits};
use crate::checkout::loader::{self, Loader};
use crate::checkout::pyproject::{Pyproject, SCIKIT_BUILD};
use crate::checkout::scripts::Scripts;
use crate::condition::{Arch, Cell};
use crate::finding::Finding;
use crate::model::{Release, join};
use crate::path::{folder_of, inside};
use crate::render::{EXCLUDES_FILE, header};
use crate::requirement::{
    ALPHA_FLOOR, Format, Parts, check_spec, family, split_cuda_suffix, tidy_spec,
};
use crate::tree::Tree;

#[derive(Default)]
pub struct FoundWheel {
    pub name: String,
    pub path: String,
    pub import: String,
    pub version: Option<Release>,
    pub license: Option<String>,
    pub takes_suffix: bool,
    /// Whether its dependencies were seen with their suffixes, so that a missing one means something.
    pub shows_suffixes: bool,
    pub is_fed: bool,
    pub is_scikit_build: bool,
    pub is_setuptools: bool,
    pub entry_point: bool,
    pub packages: Vec<String>,
    pub install_dir: Option<String>,
    pub py_api: Option<String>,
    pub loader: Option<Loader>,
    /// What its script excludes, or its generated list if it has one.
    pub excluded: Vec<String>,
}

pub fn read_all(
    tree: &dyn Tree,
    layout: &Layout,
    cells: &[Cell],
    notes: &mut Vec<Finding>,
) -> Result<Vec<(FoundWheel, Vec<Need>)>, Finding> {
    let scripts = Scripts::read(tree, &layout.scripts)?;
    let pyprojects = layout.wheels(tree)?;
    let names: Vec<_> =
        pyprojects.iter().filter_map(|file| file.string(&["project", "name"])).collect();
    let mut wheels = Vec::new();
    for pyproject in &pyprojects {
        let mut wheel = settings(tree, layout, pyproject)?;
        let list =
            tree.read(&join(&wheel.path, EXCLUDES_FILE))?.filter(|text| header::is_generated(text));
        let patterns = match &list {
            Some(list) => list
                .lines()
                .filter(|line| !line.starts_with('#') && !line.trim().is_empty())
                .collect(),
            None => scripts
                .repair(&wheel.path, &wheel.name, &names)
                .map(|repair| repair.patterns)
                .unwrap_or_default(),
        };
        let is_plain = |pattern: &&str| {
            pattern.chars().all(|c| c.is_ascii_alphanumeric() || "._-+*?".contains(c))
        };
        wheel.excluded = patterns.into_iter().filter(is_plain).map(str::to_owned).collect();

        let (listed, is_fed) = declared(tree, pyproject, cells)?;
        wheel.is_fed = is_fed;
        wheel.shows_suffixes = is_fed && pyproject.builds_suffixed();
        let mut by_family: IndexMap<_, Vec<_>> = IndexMap::new();
        for entry in &listed {
            if let Some(parts) = Parts::split(&entry.text) {
                by_family.entry(family(parts.name)).or_default().push((entry, parts));
            }
        }
        wheels.push((
            wheel,
            by_family.into_iter().map(|(key, entries)| need(key, &entries, cells, notes)).collect(),
        ));
    }
    Ok(wheels)
}

fn settings(
    tree: &dyn Tree,
    layout: &Layout,
    pyproject: &Pyproject,
) -> Result<FoundWheel, Finding> {
    let path = folder_of(&pyproject.path);
    let written = pyproject.string(&["project", "name"]).unwrap_or_default();
    let name = split_cuda_suffix(written).map_or(written, |(base, _)| base);
    let skbuild = |key| ["tool", "scikit-build", "wheel", key];
    let packages: Vec<_> = pyproject
        .strings(&skbuild("packages"))
        .into_iter()
        .map(|(package, _)| package.to_owned())
        .collect();
    let backend = pyproject.backend();

    let mut found_loader = None;
    for file in &layout.loaders {
        let Some(import) = inside(path, file)
            .and_then(|inside| inside.strip_suffix("/load.py"))
            .filter(|import| !import.starts_with("src/") && !import.contains(['-', ' ', '.']))
        else {
            continue;
        };
        let parsed = tree
            .read(file)?
            .filter(|text| text.contains("def load_library("))
            .map(|text| loader::parse(&text));
        found_loader = found_loader.or(parsed
            .filter(|parsed| !parsed.libraries.is_empty())
            .map(|parsed| (import.replace('/', "."), parsed)));
    }
    let (import, loader) = found_loader.unzip();
    let is_module = |package: &&String| {
        !package.is_empty() && package.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let import = import
        .or(packages.first().filter(is_module).cloned())
        .unwrap_or_else(|| name.replace('-', "_"));
    let entry_points = pyproject
        .get(&["project", "entry-points", "cmake.prefix"])
        .and_then(|item| item.as_table_like());
    Ok(FoundWheel {
        name: name.to_owned(),
        path: path.to_owned(),
        version: pyproject.string(&["project", "version"]).and_then(Release::parse),
        license: pyproject.string(&["project", "license"]).map(str::to_owned),
        takes_suffix: name != written
            || pyproject.get(&["tool", "rapids-build-backend"]).is_some()
                && pyproject.backend_setting("disable-cuda").and_then(|item| item.as_bool())
                    != Some(true),
        is_scikit_build: backend.is_some_and(|backend| backend.starts_with(SCIKIT_BUILD)),
        is_setuptools: backend.is_none_or(|backend| backend.starts_with("setuptools")),
        entry_point: entry_points
            .is_some_and(|table| table.iter().any(|(_, module)| module.as_str() == Some(&import))),
        install_dir: pyproject.string(&skbuild("install-dir")).map(str::to_owned),
        py_api: pyproject.string(&skbuild("py-api")).map(str::to_owned),
        packages,
        import,
        loader,
        ..FoundWheel::default()
    })
}

fn need(
    key: String,
    entries: &[(&Declared, Parts<'_>)],
    cells: &[Cell],
    notes: &mut Vec<Finding>,
) -> Need {
    let unreadable = entries
        .iter()
        .find(|(_, parts)| marker_admits(parts.marker, Arch::X86_64).is_none() || parts.is_url());
    notes.extend(unreadable.map(|(entry, _)| {
        note(
            &entry.path,
            entry.line,
            format!("`{}` is not recorded: the manifest has no such marker or URL", entry.text),
        )
    }));
    let sighting = |cell: usize| {
        let here: Vec<_> = entries
            .iter()
            .filter(|(entry, _)| entry.cells.contains(&cell))
            .map(|(_, parts)| parts)
            .collect();
        let mut specs: Vec<_> = here.iter().map(|parts| spec(parts.spec)).collect();
        specs.dedup();
        let mut extras: Vec<_> =
            here.iter().flat_map(|parts| &parts.extras).map(|extra| (*extra).to_owned()).collect();
        extras.sort();
        extras.dedup();
        let spec =
            if specs.len() > 1 || unreadable.is_some() { Spec::Opaque } else { specs.pop()? };
        Some(Sighting { name: here.first()?.name.to_owned(), extras, spec })
    };
    let seen: Vec<_> = (0..cells.len()).map(sighting).collect();
    let role = if unreadable.is_some() { Role::Bystander } else { Role::Run };
    Need { key, format: Format::Wheel, role, forms: forms(&seen, cells), is_hosted: false }
}

fn spec(written: &str) -> Spec {
    let spec = tidy_spec(written);
    let plain =
        spec.split(',').filter(|clause| *clause != ALPHA_FLOOR).collect::<Vec<_>>().join(",");
    match pinned_release(Format::Wheel, &spec) {
        Some(release) if plain != spec => Spec::Release(Some(release)),
        _ if check_spec(Format::Wheel, &plain).is_ok() => Spec::Text(plain),
        _ => Spec::Opaque,
    }
}
