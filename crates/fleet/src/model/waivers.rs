//! `allow`: silences findings, and reports the entries that silence nothing.

use std::collections::{HashMap, HashSet};

use base::finding::{Finding, Position};
use base::rules::fleet::{UNUSED_WAIVER, WAIVER_WITHOUT_REASON};

use super::{Fleet, Scope, Waiver};

pub struct Waivers<'a> {
    fleet: &'a Fleet,
    by_scope: HashMap<(&'static str, Scope), Position>,
    /// By position, since one entry in `defaults` is a waiver in many packages.
    used: HashSet<Position>,
}

impl<'a> Waivers<'a> {
    pub fn new(fleet: &'a Fleet) -> Self {
        let effective = fleet.waivers.iter().filter(|waiver| waiver.has_reason);
        let by_scope =
            effective.map(|waiver| ((waiver.rule.id, waiver.scope), waiver.at)).collect();
        Self { fleet, by_scope, used: HashSet::new() }
    }

    /// The findings that no waiver covers.
    pub fn apply(&mut self, mut findings: Vec<Finding>) -> Vec<Finding> {
        if !self.by_scope.is_empty() {
            findings.retain(|finding| !self.waives(finding));
        }
        findings
    }

    fn waives(&mut self, finding: &Finding) -> bool {
        let fleet = self.fleet;
        let mut scopes = vec![Scope::Fleet];
        for id in finding.package.iter().chain(&finding.related).filter_map(|key| fleet.by_key(key))
        {
            scopes.push(Scope::Package(id));
            scopes.extend(fleet.packages[id].repo.map(Scope::Repo));
        }
        if let Some(name) = &finding.repo {
            scopes.extend(fleet.repos.iter().position(|repo| repo.name == *name).map(Scope::Repo));
        }
        let matching: Vec<_> = scopes
            .iter()
            .filter_map(|scope| self.by_scope.get(&(finding.rule.id, *scope)))
            .collect();
        self.used.extend(matching.iter().copied());
        !matching.is_empty()
    }

    /// Waivers without a reason, and unused ones among those whose rule `was_checked`.
    pub fn faults(&self, was_checked: impl Fn(&Waiver) -> bool) -> Vec<Finding> {
        let waivers = &self.fleet.waivers;
        let unchecked: HashSet<_> =
            waivers.iter().filter(|waiver| !was_checked(waiver)).map(|waiver| waiver.at).collect();
        let fault = |waiver: &Waiver| {
            let id = waiver.rule.id;
            let finding = if !waiver.has_reason {
                Finding::new(WAIVER_WITHOUT_REASON, format!("the waiver of `{id}` gives no reason"))
                    .help(format!("write `{id}: \"why it does not apply\"`"))
            } else if !self.used.contains(&waiver.at) && !unchecked.contains(&waiver.at) {
                Finding::new(UNUSED_WAIVER, format!("nothing here triggers `{id}`"))
                    .help("remove the waiver")
            } else {
                return None;
            };
            Some(finding.at(waiver.at))
        };
        waivers.iter().filter_map(fault).collect()
    }
}
