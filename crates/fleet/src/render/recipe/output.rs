//! What one package of the manifest puts into a generated recipe.

use indexmap::IndexSet;

use base::packaging::{CUDA_VERSION, CUDART, CUDART_DEV, Cudart, Release};
use base::requirement::Format;

use super::{Call, Line, Lines, Output, Step};
use crate::model::{
    Closeness, CondaBuild, Declaration, Fleet, Kind, Package, Python, Reason, Recipe, Version,
};
use crate::render::settings::Spelled;

pub(super) struct Builder<'a> {
    pub fleet: &'a Fleet,
    pub recipe: &'a Recipe,
    pub package: &'a Package,
    pub build: &'a CondaBuild,
    pub settings: Spelled,
    /// The releases of other series that a recipe variable holds.
    pub release_variables: Vec<(&'a Release, String)>,
}

impl<'a> Builder<'a> {
    pub fn output(&self) -> Output<'a> {
        let Self { package, build, .. } = *self;
        let cuda_pin =
            build.is_cuda_specific.then(|| Line::call(Call::CompatibleMajor, CUDA_VERSION));
        let run: Lines =
            cuda_pin.into_iter().chain(self.lines("run", &package.run.conda)).collect();
        let constraints: Lines = self.lines("constraint", &build.constraints);
        let run_exports = Lines::from_iter(
            build.run_export.then(|| Line::call(Call::SubpackageRelease, &build.name)),
        );
        let (step, ignored) = (self.step(), self.ignored());
        let about = &package.about;
        let about = [
            ("homepage", &about.homepage),
            ("license", &about.license),
            ("summary", &about.summary),
        ];
        Output {
            name: &build.name,
            is_compiled: package.kind != Kind::Pure,
            python: build.python,
            build_string: self.build_string(),
            options: self.settings.options(),
            has_requirements: [&step.build, &step.host, &run, &constraints, &run_exports, &ignored]
                .iter()
                .any(|lines| !lines.is_empty()),
            step,
            run,
            constraints,
            run_exports,
            ignored,
            imports: &build.test_imports,
            test_python: self
                .fleet
                .repo_of(package)
                .filter(|repo| build.python == Some(Python::Abi3) && repo.pythons.len() > 1)
                .map(|repo| repo.newest_python().to_string()),
            commands: &build.test_commands,
            about: about
                .into_iter()
                .filter_map(|(key, value)| Some((key, value.as_ref()?.trim())))
                .filter(|(_, value)| !value.is_empty())
                .collect(),
        }
    }

    fn step(&self) -> Step {
        let Self { recipe, build, .. } = *self;
        let (forward, set) = self.settings.environment();
        let has_nvcc = build.compilers.iter().any(|language| language == "cuda");
        // nvcc refuses to activate without both host compilers.
        let implied = ["c", "cxx"].into_iter().filter(|_| has_nvcc);
        let languages = implied.chain(build.compilers.iter().map(String::as_str));
        let mut tools: Lines =
            languages.map(|language| Line::call(Call::Compiler, language)).collect();
        if !tools.is_empty() {
            tools.insert(Line::call(Call::Stdlib, "c"));
        }
        if has_nvcc {
            tools.insert(toolkit_line());
        }
        tools.extend(self.lines("build", &build.build));
        Step {
            script: recipe.script_of(build),
            secrets: self.settings.secrets(),
            forward,
            set,
            build: tools,
            host: self.host(),
        }
    }

    fn host(&self) -> Lines {
        let Self { package, build, .. } = *self;
        let mut host = Lines::from_iter(build.is_cuda_specific.then(toolkit_line));
        if package.cudart.conda != Cudart::None {
            host.insert(Line::text(CUDART_DEV));
        }
        if build.python.is_some() {
            host.extend([Line::text("python {py_version}.*"), Line::text("pip")]);
        }
        if build.python == Some(Python::Abi3) {
            host.insert(Line::text("python-abi3 {py_version}.*"));
        }
        // `pin_compatible` reads the version in `host`.
        let is_built_against = |needed: &&Declaration| {
            needed.reason == Reason::Link || self.line(needed).call == Some(Call::CompatibleRelease)
        };
        let host_lines =
            |needed| self.in_list("host", needed).into_iter().map(|needed| self.host_line(&needed));
        host.extend(package.run.conda.iter().filter(is_built_against).flat_map(host_lines));
        let declared: Lines = build.host.iter().flat_map(host_lines).collect();
        host.retain(|derived| declared.iter().all(|line| line.name() != derived.name()));
        host.extend(declared);
        host
    }

    /// Run exports that would undo what `run` says.
    fn ignored(&self) -> Lines {
        let Self { fleet, package, build, .. } = *self;
        let mut names = IndexSet::new();
        names.extend(build.is_cuda_specific.then_some(CUDA_VERSION));
        if package.cudart.conda != Cudart::None
            || build.host.iter().any(|needed| needed.name == CUDART_DEV)
        {
            names.insert(CUDART);
        }
        let states_its_range = |link: &&Declaration| {
            link.version != Version::Unstated
                || link.target.is_some_and(|target| fleet.packages[target].is_toolkit)
        };
        let links = package.run.conda.iter().filter(|needed| needed.reason == Reason::Link);
        names.extend(links.filter(states_its_range).map(|link| &*link.name));
        names.extend(build.ignore_run_exports.iter().map(String::as_str));
        names.into_iter().map(Line::text).collect()
    }

    fn host_line(&self, needed: &Declaration) -> Line {
        let naming =
            needed.target.and_then(|target| self.fleet.packages[target].naming.conda.as_ref());
        let name =
            naming.and_then(|naming| naming.dev.clone()).unwrap_or_else(|| needed.name.clone());
        let version = match needed.version {
            Version::Consumer(Closeness::Compatible) if self.is_sibling(needed) => {
                Version::Consumer(Closeness::Version)
            }
            Version::Consumer(Closeness::Compatible) => Version::Consumer(Closeness::Release),
            _ => needed.version.clone(),
        };
        self.line(&Declaration { name, version, ..needed.clone() })
    }

    fn in_list(&self, role: &str, needed: &Declaration) -> Vec<Declaration> {
        let labels = [role, &self.build.name, "recipe"];
        self.fleet.as_listed(self.package, Format::Conda, labels, needed)
    }

    fn lines(&self, role: &str, list: &[Declaration]) -> Lines {
        list.iter()
            .flat_map(|needed| self.in_list(role, needed))
            .map(|needed| self.line(&needed))
            .collect()
    }

    fn is_sibling(&self, needed: &Declaration) -> bool {
        needed.target.is_some_and(|target| self.recipe.outputs.contains(&target))
    }

    fn line(&self, needed: &Declaration) -> Line {
        let name = &needed.name;
        let line = match (&needed.version, self.is_sibling(needed)) {
            (Version::Consumer(Closeness::Version), true) => Line::call(Call::Subpackage, name),
            (Version::Consumer(Closeness::Compatible), true) => {
                Line::call(Call::SubpackageRelease, name)
            }
            (Version::Consumer(Closeness::Compatible), false) => {
                Line::call(Call::CompatibleRelease, name)
            }
            (Version::Consumer(Closeness::Version), false) => {
                Line::text(format!("{name} ={{version}}"))
            }
            (Version::Consumer(Closeness::Release), _) => {
                Line::text(format!("{name} ={{minor_version}}"))
            }
            (Version::Producer(release) | Version::Named(release), _) => {
                let mut variables = self.release_variables.iter();
                match variables.find(|(own, _)| own.numbers() == release.numbers()) {
                    Some((_, variable)) => Line::text(format!("{name} ={{{variable}}}")),
                    None => Line::text(format!("{name} {}", release.conda_spec())),
                }
            }
            (Version::Spec(spec), _) if !spec.is_empty() => {
                Line::text(format!("{name} {}", spec.strict()))
            }
            (Version::Spec(_) | Version::Unstated | Version::Undecided, _) => Line::text(name),
        };
        line.when(needed.when)
    }

    fn build_string(&self) -> String {
        let derived = || {
            let cuda = if self.build.is_cuda_specific { "cuda{cuda_major}_" } else { "" };
            let python = match self.build.python {
                None => "",
                Some(Python::Each) => "py{py_tag}_",
                Some(Python::Abi3) => "cp{py_tag}_abi3_",
                Some(Python::Noarch) => "py_",
            };
            format!("{cuda}{python}h{{hash}}_0")
        };
        self.settings.build_string().unwrap_or_else(derived)
    }
}

fn toolkit_line() -> Line {
    Line::text(format!("{CUDA_VERSION} ={{cuda_version}}"))
}
