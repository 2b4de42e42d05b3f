//! `pr open`: look every repo up, prepare the clones in parallel, then publish in link order.

use std::cell::OnceCell;

use base::finding::{Failure, Finding, Severity};
use base::rules::campaign::{BRANCH_IN_USE, NO_PERMISSION};
use fleet::model::{Fleet, Repo};

use crate::forge::Hosted;
use crate::git::Workdir;
use crate::order::{self, Part, Place};
use crate::prepare::{Preparation, Prepared};
use crate::publish::Publication;
use crate::pull::Pull;
use crate::request::{Action, Opened, Request, Work};
use crate::{Campaign, Found, Outcome, headline, in_repo, unsolvable};

const PARALLEL_CLONES: usize = 8;

/// A repo that counts in the merge order, whether or not `--repo` selects it.
struct Member<'a> {
    repo: &'a Repo,
    part: Part,
    /// Whether its base branch still lacks something, so that the repos above it must wait.
    is_pending: bool,
    /// Whether it has steps left to a person, but no change to open a pull request with.
    has_only_steps: bool,
    /// How other bodies refer to its pull request.
    reference: Option<String>,
}

impl Member<'_> {
    /// Replaces the guesses made from its pull request with what its clone shows.
    fn update(&mut self, fleet: &Fleet, prepared: &Prepared) {
        let keys = prepared.packages(fleet, self.repo);
        let packages = keys.iter().filter_map(|key| fleet.by_key(key)).collect();
        self.part = Part { packages, stakes: prepared.stakes().cloned() };
        self.is_pending = prepared.is_pending();
        self.has_only_steps = self.is_pending && !prepared.needs_pull();
    }

    /// Its entry under "Merge these first" in the bodies of the pull requests that wait for it.
    fn entry(&self) -> String {
        let name = &self.repo.name;
        match &self.reference {
            _ if self.has_only_steps => format!("{name} (only steps left to a person)"),
            Some(reference) => reference.clone(),
            None => format!("{name} (no pull request yet)"),
        }
    }
}

impl<'a> Campaign<'a> {
    pub fn open(&'a self, request: &Request<'_>) -> Result<Outcome<Opened>, Failure> {
        if request.from_fork && self.fork_owner().is_none() {
            return Err(Finding::new(
                NO_PERMISSION,
                "`--fork` needs an account, and the token has no user",
            )
            .help("set GH_TOKEN to a user's token, or name the account with `--fork OWNER`")
            .into());
        }
        let mut findings = Vec::new();
        self.host.begin("looking up", self.repos.len());
        let (mut members, mut located, mut awaited) = (Vec::new(), Vec::new(), Vec::new());
        for &repo in &self.repos {
            let found = self.look_up(repo, &mut findings);
            members.push(self.member(repo, found.as_ref().ok()));
            let record = found.as_ref().ok().and_then(Found::open_pull).and_then(Pull::record);
            awaited.extend(record.unwrap_or_default().waits_for_steps);
            let with_head = |found| Ok((self.head(request, &found)?, found));
            located.push((repo, found.and_then(with_head)));
            self.host.advance(&repo.name);
        }
        members.extend(self.unselected_members(request, &awaited, &mut findings));

        self.host.begin("cloning", self.repos.len());
        let mut works = base::parallel::map(located, PARALLEL_CLONES, |(repo, located)| {
            let work = self.prepare(request, repo, located);
            self.host.advance(&repo.name);
            work
        });
        if let Some(solve) = request.solve {
            let ready = self.repos.iter().zip(&mut works);
            let ready = ready.filter_map(|(repo, work)| Some((*repo, work.as_mut().ok()?)));
            unsolvable::add_steps(solve, ready.collect())?;
        }
        // A repo that failed stays pending: it may well need the change.
        for (member, work) in members.iter_mut().zip(&works) {
            if let Ok(Work { prepared, .. }) = work {
                member.update(self.fleet, prepared);
            }
        }
        let parts: Vec<_> = members.iter().map(|member| member.part.clone()).collect();
        let pending: Vec<_> = members.iter().map(|member| member.is_pending).collect();
        let places = order::arrange(self.fleet, &parts, &pending);

        let mut works: Vec<_> = works.into_iter().enumerate().collect();
        works.sort_by_key(|(index, _)| (!pending[*index], places[*index].wave));
        self.host.begin(if self.execute { "publishing" } else { "comparing" }, works.len());
        let (mut rows, can_commit) = (Vec::new(), OnceCell::new());
        for (index, work) in works {
            let place = (index, &places[index]);
            rows.push(self.publish(request, work, place, &can_commit, &mut members, &mut findings));
            self.host.advance(&members[index].repo.name);
        }
        Ok(Outcome { rows, findings })
    }

    fn member(&self, repo: &'a Repo, found: Option<&Found>) -> Member<'a> {
        let pull = found.and_then(Found::pending_pull);
        Member {
            repo,
            part: Part::recorded(self.fleet, repo, pull),
            is_pending: true,
            has_only_steps: false,
            reference: found.zip(pull).map(|(found, pull)| reference(&found.hosted, pull)),
        }
    }

    /// The unselected repos that the selected ones may have to wait for, so that `--repo` loses no
    /// prerequisite. One with an open pull request always counts. Others are cloned to see what
    /// they need: all of them for `--next-wave`, or else those in `awaited`, whose steps an earlier
    /// run waited for.
    fn unselected_members(
        &'a self,
        request: &Request<'_>,
        awaited: &[String],
        findings: &mut Vec<Finding>,
    ) -> Vec<Member<'a>> {
        let must_clone = |repo: &Repo| request.next_wave_only || awaited.contains(&repo.name);
        let inspect = |repo| -> Result<_, Failure> {
            let found = self.look_up(repo, &mut Vec::new())?;
            let mut member = self.member(repo, Some(&found));
            member.is_pending = found.pending_pull().is_some();
            if !member.is_pending && must_clone(repo) {
                member
                    .update(self.fleet, &self.prepare(request, repo, Ok((None, found)))?.prepared);
            }
            Ok(member)
        };
        let mut members = Vec::new();
        for repo in self.repos_below() {
            members.push(inspect(repo).unwrap_or_else(|Failure(causes)| {
                let warning = |cause| in_repo(repo, cause).severity(Severity::Warning);
                findings.extend(causes.iter().map(warning));
                let has_only_steps = awaited.contains(&repo.name);
                Member { is_pending: must_clone(repo), has_only_steps, ..self.member(repo, None) }
            }));
        }
        members.retain(|member| member.is_pending);
        members
    }

    /// The repo that holds the branch, or `None` if that is a fork which does not exist yet.
    fn head(&self, request: &Request<'_>, found: &Found) -> Result<Option<Hosted>, Finding> {
        let Found { hosted, base, .. } = found;
        let refuse =
            |message: String, help: &str| Err(Finding::new(BRANCH_IN_USE, message).help(help));
        if [base, &hosted.default_branch].iter().any(|name| *name == self.branch) {
            let message = format!("`{}` is the repo's base or default branch", self.branch);
            return refuse(message, "choose another `--branch`");
        }
        let owner = match self.fork_owner() {
            Some(owner) if request.from_fork => owner,
            _ => hosted.owner(),
        };
        let elsewhere = match found.open_pull() {
            Some(_) => None,
            None => self.forge.campaign_pull(hosted, self.branch)?,
        };
        match found.open_pull().or(elsewhere.as_ref()) {
            Some(pull @ Pull { number, base: Some(other), .. }) if !pull.targets(base) => {
                let message =
                    format!("#{number} is open from this branch into `{other}`, not `{base}`");
                return refuse(message, "choose another `--branch`, or give `--base`");
            }
            Some(Pull { number, head_owner, .. }) if !head_owner.eq_ignore_ascii_case(owner) => {
                let message =
                    format!("#{number} is already open from {head_owner}:{}", self.branch);
                let is_direct = head_owner.eq_ignore_ascii_case(hosted.owner());
                let help = if is_direct {
                    "leave out `--fork`".to_owned()
                } else {
                    format!("give `--fork {head_owner}`")
                };
                return refuse(message, &help);
            }
            _ => {}
        }
        if owner.eq_ignore_ascii_case(hosted.owner()) {
            return Ok(Some(hosted.clone()));
        }
        if let Some(name) = found.open_pull().and_then(|pull| pull.head_repo.as_ref()) {
            return self.forge.repo(name);
        }
        Ok(self.forge.repo(&hosted.name_under(owner))?.filter(|fork| fork.is_fork_of(hosted)))
    }

    fn prepare(
        &'a self,
        request: &Request<'_>,
        repo: &Repo,
        located: Result<(Option<Hosted>, Found), Finding>,
    ) -> Result<Work<'a>, Failure> {
        let (head, found) = located?;
        let workdir = Workdir::open(self, repo)?;
        let prepared = Preparation {
            campaign: self,
            request,
            repo,
            found: &found,
            head: head.as_ref(),
            workdir: &workdir,
        }
        .run()?;
        Ok(Work { found, head, workdir, prepared })
    }

    /// Publishes one repo, or reports why it could not be prepared, and returns its row.
    fn publish(
        &self,
        request: &Request<'_>,
        work: Result<Work<'_>, Failure>,
        (index, place): (usize, &Place),
        can_commit: &OnceCell<Result<(), Finding>>,
        members: &mut [Member<'_>],
        findings: &mut Vec<Finding>,
    ) -> Opened {
        let repo = members[index].repo;
        let name = |other: &usize| &*members[*other].repo.name;
        let mut row = Opened {
            repo: repo.name.clone(),
            wave: members[index].is_pending.then_some(place.wave),
            waits_for: place.after.iter().map(|other| name(other).to_owned()).collect(),
            ..Opened::default()
        };
        let mut problems = Vec::new();
        let published = work.map(|mut work| {
            let first = || place.after.iter().map(|other| &members[*other]);
            let with_steps = first().filter(|member| member.has_only_steps);
            let outcome = Publication {
                campaign: self,
                request,
                repo,
                after: first().map(Member::entry).collect(),
                waits_for_steps: with_steps.map(|member| member.repo.name.clone()).collect(),
                with: place.with.iter().map(name).collect(),
                can_commit,
                row: &mut row,
                findings: &mut problems,
            }
            .run(&mut work);
            findings.extend(work.prepared.steps.into_iter().chain(work.prepared.notes));
            (work.found.hosted.name, outcome.err())
        });
        let failure = match published {
            Ok((hosted, failure)) => {
                // Others refer to a new pull request even if labelling it failed. In a dry run it
                // has no number.
                if row.action == Action::Create {
                    let number =
                        row.link.number.map_or("?".to_owned(), |number| number.to_string());
                    members[index].reference = Some(format!("{hosted}#{number}"));
                }
                failure
            }
            Err(failure) => Some(failure),
        };
        if let Some(Failure(errors)) = failure {
            row.action = Action::Blocked;
            row.detail = errors.first().map(headline).unwrap_or_default();
            problems.extend(errors);
        }
        findings.extend(problems.iter().map(|problem| in_repo(repo, problem)));
        row
    }
}

fn reference(hosted: &Hosted, pull: &Pull) -> String {
    format!("{}#{}", hosted.name, pull.number)
}
