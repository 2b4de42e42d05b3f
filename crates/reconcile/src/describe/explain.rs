//! How one package links, and why it depends on what it does.

use std::fmt;

use serde::Serialize;

use base::condition::CudaVersion;
use base::packaging::{CUDA_VERSION, CUDART_DEV, Cudart, Release};
use base::requirement::Format;
use fleet::model::{Closeness, Declaration, Fleet, Kind, Package, Reason, Version, WheelTarget};

const LINKED: &str = "links";
const LISTED: &str = "as listed";

#[derive(Serialize)]
pub struct Explanation {
    package: String,
    kind: Kind,
    repo: Option<String>,
    release: Option<String>,
    formats: Vec<InFormat>,
    loader: Option<Loads>,
}

#[derive(Serialize)]
struct InFormat {
    format: Format,
    name: String,
    cudart: Cudart,
    dependencies: Vec<Dependency>,
    minor_version_compatible: bool,
    /// From the package to the dynamic one that costs it compatibility.
    broken_by: Vec<String>,
}

#[derive(Serialize)]
struct Dependency {
    section: &'static str,
    requirement: String,
    why: String,
}

#[derive(Serialize)]
struct Loads {
    first: Vec<String>,
    libraries: Vec<String>,
    variable: String,
    prefer: base::packaging::Prefer,
}

impl Explanation {
    pub fn new(fleet: &Fleet, package: &Package) -> Self {
        Self {
            package: package.key.clone(),
            kind: package.kind,
            repo: fleet.repo_of(package).map(|repo| repo.name.clone()),
            release: package.series.as_ref().map(|series| series.release.to_string()),
            formats: package
                .formats()
                .map(|format| InFormat::new(fleet, package, format))
                .collect(),
            loader: package.loader.as_ref().map(|loader| Loads {
                first: fleet.preloads(package).iter().map(ToString::to_string).collect(),
                libraries: package
                    .bundled
                    .iter()
                    .filter(|library| library.preload)
                    .map(|library| library.file.clone())
                    .collect(),
                variable: loader.variable.clone(),
                prefer: loader.prefer,
            }),
        }
    }
}

impl InFormat {
    fn new(fleet: &Fleet, package: &Package, format: Format) -> Self {
        let cudart = package.cudart[format];
        let chain = if cudart == Cudart::Dynamic {
            Some(vec![package])
        } else {
            fleet.chain_to_dynamic(format, package)
        };
        let broken_by: Vec<_> = chain.iter().flatten().map(|link| link.key.clone()).collect();
        let toolkits = fleet.repo_of(package).map_or(&[][..], |repo| &repo.toolkits);
        let release =
            package.series.as_ref().map(|series| series.release.clone()).unwrap_or_default();

        let mut dependencies = Vec::new();
        let mut add = |section, requirement: String, why: &str| {
            dependencies.push(Dependency { section, requirement, why: why.to_owned() })
        };
        if let Some(build) = package.conda.as_ref().filter(|_| format == Format::Conda) {
            if cudart != Cudart::None {
                add(
                    "host",
                    CUDART_DEV.to_owned(),
                    "to link the runtime; its run export is ignored",
                );
            }
            if build.is_cuda_specific {
                add("run", CUDA_VERSION.to_owned(), "any minor of the CUDA major that built it");
            }
        }
        let supplied = format!(
            "supplies_cudart, for as long as {} is dynamic",
            broken_by.last().map_or("", String::as_str)
        );
        // Nothing is derived for a package that others build.
        let is_built_here =
            if format == Format::Conda { package.conda.is_some() } else { package.wheel.is_some() };
        for needed in package.run[format].iter().filter(|needed| {
            is_built_here || matches!(needed.reason, Reason::Link | Reason::Declared)
        }) {
            let why = match needed.reason {
                Reason::Declared => LISTED,
                Reason::Link => LINKED,
                Reason::Python => "it holds Python code",
                Reason::SharedRuntime => "it links the shared runtime",
                Reason::SuppliesCudart => &supplied,
            };
            add("run", spell(needed, format, toolkits, &release), why);
        }
        let names = package.naming[format].iter().flat_map(|naming| &naming.names);
        Self {
            format,
            name: names.map(|(_, name)| &**name).collect::<Vec<_>>().join(" or "),
            cudart,
            dependencies,
            minor_version_compatible: broken_by.is_empty(),
            broken_by,
        }
    }
}

/// A requirement as a person would write it, for the newest toolkit that it applies to.
fn spell(
    needed: &Declaration,
    format: Format,
    toolkits: &[CudaVersion],
    release: &Release,
) -> String {
    let cuda = toolkits.iter().copied().rfind(|toolkit| needed.when.admits(*toolkit));
    let text = match (format, cuda) {
        (Format::Wheel, Some(cuda)) => WheelTarget { cuda, suffixed: false, release }
            .dependencies([needed])
            .iter()
            .map(|found| found.unmarked())
            .collect(),
        _ => {
            let spec = match &needed.version {
                Version::Undecided => fleet::model::UNDECIDED.to_owned(),
                Version::Unstated => String::new(),
                Version::Spec(spec) => spec.to_string(),
                Version::Consumer(Closeness::Version) => "(same version)".to_owned(),
                Version::Consumer(_) => release.conda_spec(),
                Version::Producer(release) | Version::Named(release) => release.conda_spec(),
            };
            format!("{} {spec}", needed.name).trim_end().to_owned()
        }
    };
    if needed.when.is_always() { text } else { format!("{text} ({})", needed.when) }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.repo {
            Some(repo) => write!(f, "{}: {} in {repo}", self.package, self.kind)?,
            None => write!(f, "{}: external", self.package)?,
        }
        writeln!(
            f,
            "{}",
            self.release.as_ref().map(|release| format!(", release {release}")).unwrap_or_default()
        )?;
        for format in &self.formats {
            write!(f, "\n{format}")?;
        }
        if let Some(Loads { first, libraries, variable, prefer }) = &self.loader {
            let first = if first.is_empty() {
                String::new()
            } else {
                format!("{}, then ", first.join(", "))
            };
            let preferred =
                if *prefer == base::packaging::Prefer::Wheel { "wheel" } else { "system" };
            writeln!(f, "\nload.py loads {first}{}", libraries.join(", "))?;
            writeln!(f, "  the {preferred}'s copy first, unless {variable} says otherwise")?;
        }
        Ok(())
    }
}

impl fmt::Display for InFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} {}: cudart {}", self.format, self.name, self.cudart)?;
        let mut rows: indexmap::IndexMap<_, Vec<_>> = indexmap::IndexMap::new();
        for Dependency { section, requirement, why } in &self.dependencies {
            rows.entry((section, &**why)).or_default().push(&**requirement);
        }
        for ((section, why), requirements) in rows {
            match why {
                LINKED | LISTED => {
                    writeln!(f, "  {section:<4}  {why}: {}", requirements.join("; "))?
                }
                _ => writeln!(f, "  {section:<4}  {}: {why}", requirements.join("; "))?,
            }
        }
        let verdict = match &self.broken_by[..] {
            [] => "yes".to_owned(),
            [_] => "no, it links the shared runtime".to_owned(),
            chain => format!("no, broken by {} (dynamic)", chain.join(" -> ")),
        };
        writeln!(f, "  CUDA minor version compatibility: {verdict}")
    }
}
