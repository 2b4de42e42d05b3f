//! From the manifest to the fleet. Faults are collected, so that one run reports them all.

mod checks;
mod conda;
mod dependencies;
mod links;
mod packages;
mod wheels;

use std::collections::HashMap;

use super::{Fleet, Release, Repo, RepoId, Scope, Series, Waiver};
use crate::condition::CudaVersion;
use crate::finding::{Failure, Finding, Position, suggest};
use crate::manifest::{self, Manifest, Merge, Pin, Text, Waivers};
use crate::matrix::is_matrix_file;
use crate::path::name_of;
use crate::requirement::Format;
use crate::rules::{self, input::*};
use crate::yaml::Spanned;
use checks::Shape;

pub const DEFAULT_TOOLKITS: [CudaVersion; 2] =
    [CudaVersion { major: 12, minor: 9 }, CudaVersion { major: 13, minor: 3 }];
const DEFAULT_PYTHON: &str = "3.11";

struct Resolver<'a> {
    manifest: &'a Manifest,
    fleet: Fleet,
    /// The fleet's own toolkits and release, which repos may override.
    toolkits: Vec<CudaVersion>,
    release: Option<Release>,
    /// The pins of each repo and of the fleet, by the spelling under which a format knows a name.
    pins: HashMap<(Option<RepoId>, Format, String), &'a Spanned<Pin>>,
    faults: Vec<Finding>,
}

pub fn resolve(manifest: &Manifest) -> Result<Fleet, Failure> {
    let mut resolver = Resolver {
        manifest,
        fleet: Fleet::default(),
        toolkits: DEFAULT_TOOLKITS.to_vec(),
        release: None,
        pins: HashMap::new(),
        faults: Vec::new(),
    };
    resolver.fleet_settings();

    // Every package gets its names first, since any other may depend on it.
    let mut settings = Vec::new();
    for (name, repo) in &manifest.repos {
        resolver.add_repo(name, repo, &mut settings);
    }
    for (key, external) in &manifest.external {
        resolver.add_external(key, external);
    }

    resolver.resolve_pins();
    for (id, settings) in settings.iter().enumerate() {
        resolver.declare_dependencies(id, settings);
    }
    for (id, external) in (settings.len()..).zip(manifest.external.values()) {
        resolver.declare_external_links(id, external);
    }
    resolver.link();
    let loaded_by = resolver.preload_owners();
    for (id, settings) in settings.iter().enumerate() {
        resolver.declare_preloads(id, settings, &loaded_by);
        resolver.build_conda(id, settings);
        resolver.derive_dependencies(id);
    }
    resolver.group_recipes(&settings);
    resolver.check_claims();
    resolver.matrices();

    Failure::check(resolver.faults).map(|()| resolver.fleet)
}

impl Resolver<'_> {
    fn fault(
        &mut self,
        rule: &'static rules::Rule,
        at: Position,
        message: String,
        help: impl Into<String>,
    ) {
        self.faults.push(Finding::new(rule, message).help(help).at(at));
    }

    fn fleet_settings(&mut self) {
        let manifest = self.manifest;
        self.release = manifest.release.as_ref().map(|text| self.release(text));
        self.toolkits = self.toolkits(&manifest.cuda);
        self.fleet.python = self
            .optional(&manifest.python, Shape::Python)
            .unwrap_or_else(|| DEFAULT_PYTHON.to_owned());
        self.add_waivers(&manifest.allow, Scope::Fleet);
        for environment in manifest.environments.values() {
            self.check_environment(environment);
        }
    }

    fn release(&mut self, text: &Text) -> Release {
        Release::parse(text).unwrap_or_else(|| {
            self.fault(
                INVALID_VALUE,
                text.at,
                format!("`{text}` is not a release"),
                "write two numbers, such as \"26.10\"",
            );
            Release::default()
        })
    }

    fn toolkits(&mut self, written: &[Text]) -> Vec<CudaVersion> {
        let mut toolkits = Vec::new();
        for text in written {
            match CudaVersion::parse(text) {
                Some(version) => toolkits.push(version),
                None => self.fault(
                    INVALID_VALUE,
                    text.at,
                    format!("`{text}` is not a CUDA version"),
                    "write one such as \"12.9\"",
                ),
            }
        }
        toolkits.sort();
        toolkits.dedup();
        if toolkits.is_empty() { self.toolkits.clone() } else { toolkits }
    }

    /// The series of a repo or external package: its own if it has a `release`, else the fleet's.
    fn series(&mut self, owner: &Text, release: Option<&Text>) -> Series {
        if let Some(release) = release {
            return Series { owner: Some(owner.to_string()), release: self.release(release) };
        }
        if self.release.is_none() {
            let message = format!("`{owner}` has no release, and neither has the fleet");
            self.fault(
                MISSING_KEY,
                owner.at,
                message,
                "add `release: \"26.10\"` at the top of the manifest",
            );
        }
        Series { owner: None, release: self.release.get_or_insert_default().clone() }
    }

    fn add_repo(
        &mut self,
        name: &Text,
        written: &manifest::Repo,
        settings: &mut Vec<manifest::Package>,
    ) {
        let id = self.fleet.repos.len();
        let series = self.series(name, written.release.as_ref());
        let repo = Repo {
            name: self.checked(name, Shape::Folder),
            at: name.at,
            github: self.optional(&written.github, Shape::GitHub),
            release: series.release.clone(),
            toolkits: self.toolkits(&written.cuda),
            base: self.optional(&written.base, Shape::Branch),
            labels: written.labels.clone(),
            after: written.after.clone(),
            packages: settings.len()..settings.len() + written.packages.len(),
            ..Repo::default()
        };
        self.fleet.repos.push(repo);
        self.add_waivers(&written.allow, Scope::Repo(id));

        let mut defaults = written.defaults.clone();
        defaults.fill_from(&self.manifest.defaults);
        for (key, own) in &written.packages {
            let mut merged = own.clone();
            merged.fill_from(&defaults);
            // Defaults describe a format; only the package itself says that it exists in one.
            merged.conda.take_if(|_| own.conda.is_none());
            merged.wheel.take_if(|_| own.wheel.is_none());
            self.add_package(key, own, &merged, id, series.clone());
            settings.push(merged);
        }
    }

    fn matrices(&mut self) {
        let section = &self.manifest.matrix;
        match crate::matrix::resolve(section) {
            Ok(matrices) => self.fleet.matrix = matrices,
            Err(Failure(faults)) => self.faults.extend(faults),
        }
        let Some(file) = &section.file else { return };
        let path = self.path(&file.path);
        if !is_matrix_file(name_of(&path)) {
            let help = "end it in a name such as `matrices.json`, by which the file is found again when it moves";
            self.fault(
                INVALID_PATH,
                file.path.at,
                format!("`{path}` is not named as a matrix file"),
                help,
            );
        }
        match (self.manifest.repos.contains_key(&file.repo), &file.github) {
            (true, None) => {}
            (true, Some(github)) => self.fault(
                CONFLICT,
                github.at,
                format!("`{}` is in `repos`", file.repo),
                "give `github` there",
            ),
            (false, None) => {
                let help = "name one of them, or add `github` for a repo that builds no package";
                self.fault(
                    UNKNOWN_REFERENCE,
                    file.repo.at,
                    format!("`{}` is not in `repos`", file.repo),
                    help,
                );
            }
            (false, Some(_)) => {
                let (name, github) = (
                    self.checked(&file.repo, Shape::Folder),
                    self.optional(&file.github, Shape::GitHub),
                );
                self.fleet.repos.push(Repo {
                    name,
                    at: file.repo.at,
                    github,
                    toolkits: self.toolkits.clone(),
                    ..Repo::default()
                });
            }
        }
        self.fleet.matrix.file = Some((file.repo.to_string(), path));
    }

    fn add_waivers(&mut self, waivers: &Waivers, scope: Scope) {
        for (id, reason) in waivers {
            let Some(rule) = rules::waivable().find(|rule| rule.id == id.value) else {
                let help = suggest(id, rules::waivable().map(|rule| rule.id));
                self.fault(
                    UNKNOWN_REFERENCE,
                    id.at,
                    format!("`{id}` is not a rule that can be waived"),
                    help,
                );
                continue;
            };
            let has_reason = reason.0.as_ref().is_some_and(|reason| !reason.trim().is_empty());
            self.fleet.waivers.push(Waiver { rule, has_reason, scope, at: id.at });
        }
    }
}
