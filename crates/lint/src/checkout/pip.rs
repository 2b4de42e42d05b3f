//! Entries that pip refuses, or reads in another way than their author meant.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use base::finding::Finding;
use base::requirement::{Clause, ClauseKind, Format, Operator, Requirement, check_spec, tidy_spec};
use base::requirement::{cuda_major_in, family};
use base::rules::checkout::{INVALID_FOR_PIP, PRERELEASE_CAP, SUFFIX_CONFLICT};
use formats::dependencies::{CONSTRAINTS, Context, Dependencies, FileEntry};
use formats::{Role, Site};

use super::Check;
use super::lists::{CUDA_WHEELS, SUFFIXED};

impl Check<'_> {
    pub(super) fn pip_entries(&self) -> Vec<Finding> {
        let (mut findings, mut capped) = (Vec::new(), HashSet::new());
        for site in self.sites().filter(|site| site.format == Format::Wheel) {
            findings.extend(in_conda_syntax(site));
            let cap = self.prerelease_cap(site);
            findings.extend(cap.filter(|_| capped.insert((site.path(), &site.identity))));
        }
        for file in &self.paired.checkout.dependency_files {
            findings.extend(self.extras_in_generated_constraints(file));
        }
        [findings, self.extras_in_constraints_files(), self.suffix_conflicts()].concat()
    }

    fn prerelease_cap(&self, site: &Site) -> Option<Finding> {
        let spec = site.versions()?;
        let cap = spec.of_kind(ClauseKind::Cap).find(|cap| cap.names_prerelease())?;
        let asks_for_them = |clause: &Clause| {
            !matches!(clause.kind(), ClauseKind::Cap | ClauseKind::Exclusion)
                && clause.names_prerelease()
        };
        if spec.clauses().any(asks_for_them) || self.follows_releases(site) {
            return None;
        }
        let release = cap.version.split(char::is_alphabetic).next()?.trim_end_matches('.');
        let message =
            format!("the cap of `{}` makes pip take pre-releases of {}", site.text, site.name);
        let plain = Clause::new(Operator::Below, release);
        let help =
            format!("write `{plain}`, which for pip keeps out the pre-releases of {release} too");
        let finding = Finding::new(PRERELEASE_CAP, message).help(help).about(site.identity.clone());
        Some(finding.in_file(site.path(), site.line))
    }

    /// The entries with extras that an entry of `files` writes to a constraints file.
    fn extras_in_generated_constraints(&self, file: &Dependencies) -> Vec<Finding> {
        let has_extras = |site: &&Site| site.text.contains('[') && !site.extras().is_empty();
        let with_extras: Vec<_> = self.sites_in(file).filter(has_extras).collect();
        if with_extras.is_empty() {
            return Vec::new();
        }
        let declared = file.files.iter().filter(|entry| entry.writes(CONSTRAINTS));
        let mut uses: Vec<_> = declared
            .map(|entry| (entry, CONSTRAINTS, format!("{}:{}", file.path, entry.line)))
            .collect();
        for script in self.commands() {
            uses.extend(script.commands.iter().filter_map(|command| {
                let (key, output) = command.constraints_source()?;
                let entry = file.files.iter().find(|entry| entry.name == key)?;
                Some((entry, output, format!("{}:{}", script.path, command.line)))
            }));
        }
        let (mut findings, mut seen) = (Vec::new(), HashSet::new());
        for (entry, output, place) in uses {
            let chosen = self.lists_for_tests(file, entry, output);
            let reaching = with_extras.iter().filter(|site| chosen.contains(&site.entry.0));
            for site in reaching.filter(|site| seen.insert(&site.identity)) {
                let message = format!(
                    "`{}` goes into the constraints file of `{}` ({place}), and pip refuses a constraint with an extra",
                    site.text, entry.name
                );
                let finding = Finding::new(INVALID_FOR_PIP, message)
                    .help(format!("give `{output}` a list of its own, without the extra"));
                findings.push(finding.about(site.identity.clone()).in_file(&file.path, site.line));
            }
        }
        findings
    }

    /// The lists that an entry gives in some job that tests wheels.
    fn lists_for_tests(
        &self,
        file: &Dependencies,
        entry: &FileEntry,
        output: &str,
    ) -> HashSet<usize> {
        let grid = &self.paired.checkout.grid;
        let mut chosen = HashSet::new();
        for own in entry.contexts() {
            for (cell, versions) in
                grid.cells.iter().flat_map(|cell| [(cell, "oldest"), (cell, "latest")])
            {
                let given = [
                    ("cuda", cell.cuda.to_string()),
                    ("arch", cell.arch.to_string()),
                    ("py", grid.pythons.first().map(ToString::to_string).unwrap_or_default()),
                    ("dependencies", versions.to_owned()),
                    (SUFFIXED, "true".to_owned()),
                    (CUDA_WHEELS, "true".to_owned()),
                ];
                let mut context = Context::from(given.map(|(key, value)| (key.to_owned(), value)));
                context.extend(own.clone().into_iter().filter(|_| entry.writes(CONSTRAINTS)));
                let lists = file.resolve(&entry.includes, output, &context);
                chosen.extend(lists.filter_map(|(_, list)| list));
            }
        }
        chosen
    }

    fn extras_in_constraints_files(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for site in formats::constraints(self.tree, &self.paired.checkout.grid) {
            if !site.extras().is_empty() {
                let message =
                    format!("`{}` has an extra, which pip refuses in a constraint", site.text);
                let finding = Finding::new(INVALID_FOR_PIP, message).help("remove the extra");
                findings.push(finding.in_file(site.path(), site.line));
            }
        }
        findings
    }

    fn suffix_conflicts(&self) -> Vec<Finding> {
        let checkout = self.paired.checkout;
        let mut findings = Vec::new();
        let wheels = checkout.products.iter().enumerate();
        for (index, wheel) in wheels.filter(|(_, product)| product.format == Format::Wheel) {
            let mut by_family: HashMap<_, Vec<&Site>> = HashMap::new();
            let mut named = HashSet::new();
            for site in wheel.own(Role::Run).filter(|site| site.is_certain) {
                let earlier = by_family.entry(family(&site.name)).or_default();
                let clashes = |other: &&&Site| {
                    cuda_major_in(&other.name) != cuda_major_in(&site.name)
                        && other.cells.iter().any(|cell| site.holds(*cell))
                };
                let clash = earlier.iter().find(clashes).filter(|_| named.insert(&site.identity));
                findings.extend(clash.map(|other| {
                    self.of_product(suffix_conflict(&wheel.name, other, site), Some(index))
                }));
                earlier.push(site);
            }
        }
        findings
    }
}

fn suffix_conflict(wheel: &str, one: &Site, other: &Site) -> Finding {
    let [surplus, kept] =
        if cuda_major_in(&other.name).is_none() { [other, one] } else { [one, other] };
    let message = format!(
        "the wheel of {wheel} needs both `{}` and `{}` ({})",
        surplus.text,
        kept.text,
        kept.place()
    );
    let help = "each build must get one name: the plain one belongs in the list with no selector, beside those for each CUDA major";
    let finding = Finding::new(SUFFIX_CONFLICT, message).help(help).about(surplus.identity.clone());
    finding.in_file(surplus.path(), surplus.line)
}

fn in_conda_syntax(site: &Site) -> Option<Finding> {
    // A `requirements.txt` may be meant for `conda install --file`.
    if site.path().ends_with(".txt") {
        return None;
    }
    let spec = site.versions()?;
    let entry = Requirement::parse(&site.text)?;
    let is_for_conda = || {
        let spec = tidy_spec(entry.spec);
        check_spec(Format::Wheel, &spec).is_err() && check_spec(Format::Conda, &spec).is_ok()
    };
    let is_refused = entry.channel.is_some()
        || entry.brackets.is_some()
        || spec.build().is_some()
        || !entry.spec.is_empty() && is_for_conda();
    let message = format!("`{}` is in conda's syntax, but it is in a list for pip", site.text);
    let help = "write it with clauses such as `==1.2.*` or `>=1.2,<2`, or list it for conda alone";
    is_refused
        .then(|| Finding::new(INVALID_FOR_PIP, message).help(help).in_file(site.path(), site.line))
}
