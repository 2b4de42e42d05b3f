//! The words of a finding: the cause, the chain through the fleet, and a spec that would work.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use base::finding::{Finding, count, in_words, list};
use base::requirement::Format;
use base::rules::solve::UNSOLVABLE;

use super::{Case, Cause, Group};
use crate::catalog::Task;
use crate::machine::{Machines, describe};
use crate::nearest::{nearest, with_how};
use crate::need::{Ask, Basis, Kind, Need, Subject};
use crate::solver::{Absence, Asks, Solvers};
use crate::verdict::Regression;

const MOST_NAMES: usize = 6;
const MOST_REQUIREMENTS: usize = 40;
const MOST_EXPLANATION_LINES: usize = 6;
const MOST_LINE_CHARACTERS: usize = 300;

impl<'a> Group<'a> {
    /// The case that the finding tells of: a package's before an environment's. For one requirement
    /// it has the longest chain, and for several the shortest, where they first meet.
    fn example(&self) -> Case<'a> {
        let rank = |case: &&Case<'_>| {
            let task = &case.settled.task;
            let chains = case.blocker.asks.iter().filter_map(|ask| task.chain_to(ask));
            let length = chains.map(|(_, chain)| chain.len() as isize).sum::<isize>();
            (
                task.subject.is_environment,
                if case.blocker.asks.len() == 1 { -length } else { length },
            )
        };
        *self.cases.iter().min_by_key(rank).unwrap_or(&self.cases[0])
    }

    pub(super) fn report(
        &self,
        solvers: &Solvers<'_>,
        solved_for: &HashMap<&Subject, Machines>,
    ) -> Result<Regression, Finding> {
        let example = self.example();
        let task = &example.settled.task;
        let mut sides: Vec<_> =
            example.blocker.asks.iter().filter_map(|ask| task.chain_to(ask)).collect();
        let all_cases = || self.cases.iter().chain(&self.dependents);
        let blocked: IndexSet<_> = all_cases().map(|case| case.settled.task.subject).collect();
        let all = self.cases.iter().flat_map(|case| &solved_for[case.settled.task.subject]);
        let cells =
            describe(&self.cases.iter().map(Case::machine).collect(), &all.copied().collect());

        let shown: Vec<_> = sides.iter().map(|(need, _)| shown(need)).collect();
        let mut lines = vec![self.headline(&shown, &cells)];
        for (need, chain) in &sides {
            let last = (need.ask.kind != Kind::StandIn).then_some(&need.ask.name);
            lines.push(format!(
                "chain: {}",
                Vec::from_iter(chain.iter().chain(last).cloned()).join(" → ")
            ));
        }
        let quote = |ask: &Ask| format!("`{ask}`");
        let mut others: IndexSet<_> =
            all_cases().flat_map(|case| &case.blocker.asks).map(quote).collect();
        others.retain(|other| example.blocker.asks.iter().all(|ask| quote(ask) != *other));
        if !others.is_empty() {
            lines.push(format!("the same stops {}", list(others, MOST_REQUIREMENTS)));
        }
        lines.push(format!("blocks {}", named(&blocked)));
        let explanation = example.blocker.refusal.as_ref().map_or("", |own| &own.explanation);
        match &self.cause {
            Cause::Absent(_) => {}
            Cause::Lacks(name) => {
                let about_it = |line: &&str| line.contains(name) && line.contains(" no");
                lines.extend(quoted(
                    explanation
                        .lines()
                        .find(about_it)
                        .unwrap_or_default()
                        .trim_start_matches(|c: char| !c.is_alphanumeric()),
                ));
            }
            Cause::Conflict => lines.extend(quoted(explanation)),
        }

        // Of two that conflict, the one that is nearer to where they meet is the likelier mistake.
        sides.sort_by_key(|(_, chain)| chain.len());
        let needs: Vec<_> = sides.iter().map(|(need, _)| &***need).collect();
        let (culprit, help) = self.remedy(solvers, task, &needs)?;
        let finding = Finding::new(UNSOLVABLE, lines.join("\n")).help(help);
        let needs =
            self.cases.iter().flat_map(|case| case.settled.task.needs_among(&case.blocker.asks));
        let owners = needs.map(|need| &need.owner);
        let repos = owners.chain(blocked).map(|subject| subject.repo.clone()).collect();
        Ok(Regression {
            finding: culprit.map_or(finding.clone(), |need| need.locate(finding)),
            repos,
        })
    }

    fn headline(&self, shown: &[String], cells: &str) -> String {
        let (asked, (build, source)) = (in_words(shown), words_for(self.format()));
        let no_build = format!("no {build} for {cells}");
        match &self.cause {
            Cause::Absent(Absence::UnknownName) => {
                format!("{asked} is not found: no {source} has a {build} of that name, for {cells}")
            }
            Cause::Absent(Absence::Yanked) => {
                format!("{asked} has only yanked releases, for {cells}")
            }
            Cause::Absent(Absence::NoBuild(None)) => format!("{asked} has {no_build}"),
            Cause::Absent(Absence::NoBuild(Some(unmet))) => {
                format!("{asked} has {no_build}: it needs `{unmet}`")
            }
            Cause::Lacks(name) => format!(
                "{asked} cannot be installed: it needs `{name}`, which has no fitting {build} for {cells}"
            ),
            Cause::Conflict if shown.len() == 1 => {
                format!("the {build}s of {asked} have requirements that cannot be met, for {cells}")
            }
            Cause::Conflict => {
                format!("{asked} cannot be installed together as {build}s, for {cells}")
            }
        }
    }

    /// The need to point at, and the help: the first need that has a spec that would work.
    /// `task` is the example's.
    fn remedy<'n>(
        &self,
        solvers: &Solvers<'_>,
        task: &Task<'_>,
        needs: &[&'n Need],
    ) -> Result<(Option<&'n Need>, String), Finding> {
        let (_, source) = words_for(self.format());
        let key = if self.format() == Format::Conda { "channels" } else { "indexes" };
        let elsewhere = format!("if another {source} has it, add that to `{key}` in the manifest");
        let first = needs.iter().copied().find(|need| need.ask.kind != Kind::StandIn);

        if matches!(self.cause, Cause::Absent(_))
            && first.is_some_and(|need| task.is_built_elsewhere(&need.ask))
        {
            let help = "the fleet does not build it for those cells; give both repos the same `python` and `cuda`";
            return Ok((first, help.to_owned()));
        }
        if self.cause == Cause::Absent(Absence::UnknownName) {
            let suffixed =
                first.map(|need| format!("{}-cu{}", need.ask.name, task.machine.cuda.major));
            let help = match suffixed.filter(|name| task.is_of_fleet(name)) {
                Some(name) => {
                    format!("the fleet publishes it as `{name}`; give the requirement that suffix")
                }
                None => format!("check the name; {elsewhere}"),
            };
            return Ok((first, help));
        }
        // An older release may solve only because it does not have the extra that is asked for.
        let has_other_extras = |need: &Need| {
            needs
                .iter()
                .any(|other| other.ask.name == need.ask.name && other.ask.extras != need.ask.extras)
        };
        let is_free = |need: &&&Need| {
            need.basis != Basis::Derived && !need.ask.spec.is_empty() && !has_other_extras(need)
        };
        for need in needs.iter().filter(is_free) {
            let mut beside = BTreeMap::new();
            for case in self.cases.iter().filter(|case| case.blocker.asks.contains(&need.ask)) {
                let others = || {
                    let all = case.settled.rest.iter().chain(&case.blocker.asks);
                    all.filter(|ask| **ask != need.ask).cloned().collect::<Asks>()
                };
                let is_example = case.settled.task.subject == task.subject;
                if is_example || !beside.contains_key(&case.machine()) {
                    beside.insert(case.machine(), others());
                }
            }
            if let Some(ask) = nearest(solvers, &need.ask, &beside)? {
                return Ok((
                    Some(need),
                    with_how(format!("`{ask}` would solve"), need, &ask.spec()),
                ));
            }
        }
        let help = match self.cause {
            Cause::Conflict if needs.len() > 1 => {
                "change the specs until they have a solution in common".to_owned()
            }
            _ => format!(
                "no other version would solve; wait for a release or leave those cells out; {elsewhere}"
            ),
        };
        Ok((first, help))
    }
}

fn words_for(format: Format) -> (&'static str, &'static str) {
    if format == Format::Conda { ("conda package", "channel") } else { ("wheel", "index") }
}

fn shown(need: &Need) -> String {
    match need.ask.kind {
        Kind::Required => format!("`{}`", need.ask),
        Kind::Constraint => format!("the constraint `{}`", need.ask),
        Kind::StandIn => format!("the fleet's own `{}`", need.ask),
    }
}

/// "2 packages: a, b; and 1 environment: c".
fn named(subjects: &IndexSet<&Subject>) -> String {
    let of_kind = |(is_environment, noun): (bool, &str)| {
        let own = subjects.iter().filter(|subject| subject.is_environment == is_environment);
        let names: Vec<_> = own.map(|subject| &subject.name).collect();
        (!names.is_empty())
            .then(|| format!("{}: {}", count(names.len(), noun), list(&names, MOST_NAMES)))
    };
    let kinds = [(false, "package"), (true, "environment")].into_iter().filter_map(of_kind);
    kinds.collect::<Vec<_>>().join("; and ")
}

/// The start of a solver's own account, which may run to hundreds of lines.
fn quoted(explanation: &str) -> Vec<String> {
    let shorten = |line: &str| match line.char_indices().nth(MOST_LINE_CHARACTERS) {
        Some((end, _)) => format!("> {}…", &line[..end]),
        None => format!("> {line}"),
    };
    let mut lines: Vec<_> = explanation.lines().take(MOST_EXPLANATION_LINES).map(shorten).collect();
    if explanation.lines().count() > MOST_EXPLANATION_LINES {
        lines.push("> …".to_owned());
    }
    lines
}
