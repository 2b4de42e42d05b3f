//! All that a subject needs from outside the fleet, and through which of the fleet's packages.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Needs, Offer, StandIn};
use crate::machine::Machine;
use crate::need::{Ask, Kind, Need, Subject};

/// One subject on one machine.
#[derive(Clone)]
pub struct Task<'a> {
    pub machine: Machine,
    pub subject: &'a Subject,
    offer: &'a Offer,
    /// Nearest first.
    links: Vec<Link>,
}

#[derive(Clone)]
struct Link {
    need: Arc<Need>,
    /// The link that brought in the package that has this need.
    above: Option<usize>,
    /// Whether a stand-in meets it, so that no solver is asked.
    is_met: bool,
}

impl<'a> Task<'a> {
    pub(super) fn new(
        machine: Machine,
        offer: &'a Offer,
        subject: &'a Subject,
        own: &Needs,
    ) -> Self {
        let mut task = Self { machine, subject, offer, links: Vec::new() };
        task.add(own, None);
        task
    }

    /// Adds needs, and all that the fleet's packages among them need in turn.
    fn add(&mut self, needs: &[Arc<Need>], above: Option<usize>) {
        // A name is asked of the index if any need for it rules the stand-in out. That can show
        // only after the stand-in has been followed, so the walk then starts again.
        let (first, mut published) = (self.links.len(), HashSet::new());
        loop {
            self.links.truncate(first);
            self.links.extend(needs.iter().map(|need| Link {
                need: need.clone(),
                above,
                is_met: false,
            }));
            let Some(name) = self.follow(first, &published) else { return };
            published.insert(name);
        }
    }

    fn stand_in(&self, name: &str) -> Option<&'a StandIn> {
        self.offer.stand_ins.get(&(self.subject.format, name.to_owned()))
    }

    /// Follows the links from `first` on into the fleet's packages, other than the `published`.
    /// It stops at a need that rules a stand-in out, and returns that name.
    fn follow(&mut self, first: usize, published: &HashSet<String>) -> Option<String> {
        let mut followed = HashSet::new();
        let mut index = first;
        while let Some(Link { need, .. }) = self.links.get(index).cloned() {
            let Ask { name, kind, extras, .. } = &need.ask;
            let stand_in = self.stand_in(name).filter(|_| *kind != Kind::Constraint);
            match stand_in.filter(|_| *kind == Kind::StandIn || !published.contains(name)) {
                Some(own)
                    if *kind != Kind::StandIn
                        && !need.ask.admits(own.itself.ask.stand_in_version()) =>
                {
                    return Some(name.clone());
                }
                Some(own) => {
                    self.links[index].is_met = *kind != Kind::StandIn;
                    let mut added = Needs::new();
                    if followed.insert((name.clone(), None)) {
                        added.extend((*kind != Kind::StandIn).then(|| own.itself.clone()));
                        added.extend_from_slice(&own.needs);
                    }
                    for extra in extras.iter().map(|extra| need.ask.format.canonical(extra)) {
                        if followed.insert((name.clone(), Some(extra.clone()))) {
                            added.extend(own.extras.get(&extra).into_iter().flatten().cloned());
                        }
                    }
                    let link = |need| Link { need, above: Some(index), is_met: false };
                    self.links.extend(added.into_iter().map(link));
                }
                None => {}
            }
            index += 1;
        }
        None
    }

    /// Follows a stand-in that the outside package `through` turns out to bring in. Returns what
    /// that adds.
    pub fn bring_in(&mut self, name: &str, version: &str, through: &Ask) -> BTreeSet<Ask> {
        let is_followed =
            |need: &Arc<Need>| need.ask.kind == Kind::StandIn && need.ask.name == name;
        let is_new =
            |own: &&StandIn| own.itself.ask.admits(version) && !self.needs().any(is_followed);
        let Some(own) = self.stand_in(name).filter(is_new) else { return BTreeSet::new() };
        let known = self.asks();
        let above = self.links.iter().position(|link| link.need.ask == *through);
        self.add(std::slice::from_ref(&own.itself), above);
        &self.asks() - &known
    }

    /// Whether the fleet has a package of this name for the machine.
    pub fn is_of_fleet(&self, name: &str) -> bool {
        self.stand_in(name).is_some()
    }

    /// Whether the fleet builds what is asked for, but only for other machines.
    pub fn is_built_elsewhere(&self, ask: &Ask) -> bool {
        self.offer
            .not_built
            .get(&(ask.format, ask.name.clone()))
            .is_some_and(|version| ask.admits(version))
    }

    /// The needs that a solver must meet.
    pub fn needs(&self) -> impl Iterator<Item = &Arc<Need>> {
        self.links.iter().filter(|link| !link.is_met).map(|link| &link.need)
    }

    /// Those of them that ask one of `asks`.
    pub fn needs_among(&self, asks: &BTreeSet<Ask>) -> impl Iterator<Item = &Arc<Need>> {
        self.needs().filter(|need| asks.contains(&need.ask))
    }

    pub fn asks(&self) -> BTreeSet<Ask> {
        self.needs().map(|need| need.ask.clone()).collect()
    }

    /// The nearest need that asks this, and the names that lead from the subject to its owner.
    pub fn chain_to(&self, ask: &Ask) -> Option<(&Arc<Need>, Vec<String>)> {
        let link = self.links.iter().find(|link| !link.is_met && link.need.ask == *ask)?;
        let mut chain = Vec::new();
        for link in std::iter::successors(Some(link), |link| Some(&self.links[link.above?])) {
            let is_outside = !link.is_met && link.need.ask.kind == Kind::Required;
            if is_outside && !chain.is_empty() {
                chain.push(link.need.ask.name.clone());
            }
            chain.push(link.need.owner.name.clone());
        }
        chain.push(self.subject.name.clone());
        chain.reverse();
        chain.dedup();
        Some((&link.need, chain))
    }
}
