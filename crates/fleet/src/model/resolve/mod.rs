//! From the manifest to the fleet. Faults are collected, so that one run reports them all.

mod blocks;
mod checks;
mod conda;
mod dependencies;
mod elsewhere;
mod links;
mod packages;
mod pins;
mod support;
mod wheels;

use base::packaging::MAIN_BRANCH;
use indexmap::IndexMap;

use base::condition::{CudaVersion, PythonVersion};
use base::finding::{Failure, Finding, Position, suggest};
use base::packaging::{Release, Settings};
use base::path::name_of;
use base::rules;
use base::rules::input::*;

use super::{DEFAULT_PYTHON, Fleet, Repo, Scope, Series, Waiver};
use crate::manifest::{self, Managed, Manifest, Merge, Text, Waivers};
use crate::matrix::is_matrix_file;
use checks::Shape;

pub const DEFAULT_TOOLKITS: [CudaVersion; 2] =
    [CudaVersion { major: 12, minor: 9 }, CudaVersion { major: 13, minor: 3 }];

struct Resolver<'a> {
    manifest: &'a Manifest,
    fleet: Fleet,
    /// The fleet's own release, which repos may override.
    release: Option<Release>,
    environments: IndexMap<String, Settings>,
    blocks: IndexMap<String, Settings>,
    faults: Vec<Finding>,
}

pub fn resolve(manifest: &Manifest) -> Result<Fleet, Failure> {
    let mut resolver = Resolver {
        manifest,
        fleet: Fleet {
            toolkits: DEFAULT_TOOLKITS.to_vec(),
            pythons: DEFAULT_PYTHON.and_later(),
            ..Fleet::default()
        },
        release: None,
        environments: IndexMap::new(),
        blocks: IndexMap::new(),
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
    resolver.fleet.mentions = resolver.mentions(&manifest.elsewhere);
    for (id, repo) in manifest.repos.values().enumerate() {
        resolver.fleet.repos[id].mentions = resolver.mentions(&repo.elsewhere);
    }
    resolver.renames();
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
        self.fleet.release = self.release.clone();
        self.fleet.branch =
            self.optional(&manifest.branch, Shape::Branch).unwrap_or(MAIN_BRANCH.to_owned());
        self.fleet.is_branch_given = manifest.branch.is_some();
        self.fleet.other_branches = self.each(&manifest.other_branches, Shape::Branch);
        self.fleet.channels = manifest.channels.iter().map(|text| text.value.clone()).collect();
        self.fleet.indexes = manifest.indexes.iter().map(|text| text.value.clone()).collect();
        self.fleet.toolkits = self.toolkits(&manifest.cuda);
        self.fleet.other_cuda = self.other_cuda(&manifest.other_cuda);
        self.fleet.pythons = self.pythons(&manifest.python);
        self.fleet.pythons_at = manifest.python.first().map(|first| first.at);
        self.fleet.lists_every_python =
            manifest.python.len() > 1 || manifest.manage.contains(&Managed::Python);
        // Before `python` was a list, it named the oldest one and only the matrix had them all.
        if manifest.python.len() < 2 {
            let on_axis =
                manifest.matrix.python_axis().filter_map(|value| PythonVersion::parse(value));
            let mut on_axis: Vec<_> = on_axis.collect();
            on_axis.sort();
            let oldest = self.fleet.pythons[0];
            if on_axis.first() == Some(&oldest) {
                self.fleet.pythons = on_axis;
            } else if !manifest.manage.contains(&Managed::Python) {
                self.fleet.pythons = oldest.and_later();
            }
        }
        self.add_waivers(&manifest.allow, Scope::Fleet);
        self.resolve_blocks();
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

    /// The series of a repo or external package: its own if it has a `release`, else the fleet's.
    fn series(&mut self, owner: &Text, release: Option<&Text>) -> Series {
        if let Some(release) = release {
            let (owner, at) = (Some(owner.to_string()), Some(release.at));
            return Series { owner, release: self.release(release), at };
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
        let at = self.manifest.release.as_ref().map(|release| release.at);
        Series { owner: None, release: self.release.get_or_insert_default().clone(), at }
    }

    fn add_repo(
        &mut self,
        name: &Text,
        written: &manifest::Repo,
        settings: &mut Vec<manifest::Package>,
    ) {
        let id = self.fleet.repos.len();
        let series = self.series(name, written.release.as_ref());
        let manifest = self.manifest;
        let first_at =
            |own: &[Text], fleet: &[Text]| own.iter().chain(fleet).next().map(|text| text.at);
        let repo = Repo {
            name: self.checked(name, Shape::Folder),
            at: name.at,
            github: self.optional(&written.github, Shape::GitHub),
            release: series.release.clone(),
            branch: self
                .optional(&written.branch, Shape::Branch)
                .unwrap_or_else(|| series.release.branch_beside(&self.fleet.branch)),
            toolkits: self.toolkits(&written.cuda),
            other_cuda: self.other_cuda(&written.other_cuda),
            pythons: self.pythons(&written.python),
            release_at: series.at,
            toolkits_at: first_at(&written.cuda, &manifest.cuda),
            pythons_at: first_at(&written.python, &manifest.python),
            managed: written.manage.as_ref().unwrap_or(&manifest.manage).clone(),
            copyright: self
                .each(written.copyright.as_ref().unwrap_or(&manifest.copyright), Shape::Line),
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
        match crate::matrix::resolve(
            &section.with_versions(&self.fleet.toolkits, &self.fleet.pythons),
        ) {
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
                    branch: self.fleet.branch.clone(),
                    toolkits: self.fleet.toolkits.clone(),
                    pythons: self.fleet.pythons.clone(),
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
