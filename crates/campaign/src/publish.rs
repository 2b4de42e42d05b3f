//! Brings one repo's branch and pull request up to date. A dry run makes the same decisions, but
//! skips each write.

use std::cell::OnceCell;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use base::finding::{Failure, Finding, Severity, count, list};
use base::rules::campaign::{
    NO_PERMISSION, PULL_REQUEST_DECLINED, PULL_REQUEST_INCOMPLETE, PULL_REQUEST_OBSOLETE,
};
use fleet::model::Repo;

use crate::body::{self, DEFAULT_TITLE, Record, Section};
use crate::commit::Staged;
use crate::forge::{Hosted, NewPull};
use crate::fork::{Forking, explain_refused_push};
use crate::http::{ATTEMPTS, backoff};
use crate::pull::{DRAFT_PREFIX, Pull, State};
use crate::request::{Action, Work};
use crate::{Campaign, Found, Link, Opened, Request};

pub struct Publication<'a> {
    pub campaign: &'a Campaign<'a>,
    pub request: &'a Request<'a>,
    pub repo: &'a Repo,
    /// How the body refers to each pull request that must merge first.
    pub after: Vec<String>,
    /// Those of the repos to wait for that have only steps left to a person.
    pub waits_for_steps: Vec<String>,
    /// The repos that must merge together with this one.
    pub with: Vec<&'a str>,
    /// A dry run's trial commit. All repos share one, since signing may ask for a passphrase.
    pub can_commit: &'a OnceCell<Result<(), Finding>>,
    pub row: &'a mut Opened,
    pub findings: &'a mut Vec<Finding>,
}

impl Publication<'_> {
    fn forking(&mut self) -> Forking<'_> {
        let Self { campaign, request, repo, .. } = *self;
        Forking { campaign, request, repo, findings: self.findings }
    }

    pub fn run(mut self, work: &mut Work<'_>) -> Result<(), Failure> {
        if let Some(pull) = &work.found.pull {
            (self.row.link, self.row.draft) = (pull.link(), pull.is_draft && pull.is_open());
        }
        if !work.prepared.needs_pull() {
            self.nothing_to_change(work);
            return Ok(());
        }
        self.row.files = work.prepared.files();
        if let Some(staged) = &work.prepared.push
            && self.request.shows_diff
        {
            let [from, to] = ["src-prefix=a", "dst-prefix=b"]
                .map(|side| format!("--{side}/{}/", self.repo.name));
            let diff = work.workdir.difference(
                &["-p", "--find-renames", &from, &to],
                &staged.parent,
                &staged.tree,
            )?;
            self.row.diff = Some(diff + "\n");
        }
        if self.is_held_back(&work.found) {
            return Ok(());
        }
        check_may_write(work)?;

        let must_fork = work.head.is_none();
        if must_fork && self.campaign.execute {
            self.forking().create_fork(work)?;
        }
        // This comes before the push, so that CI does not start on an unfinished change.
        let became_draft = self.draft_if_steps_are_new(work)?;
        self.push(work)?;
        let (title, is_own) = self.title(work);
        let section = self.section(work, is_own.then_some(&title));
        (self.row.title, self.row.body) = (Some(title.clone()), Some(section.clone()));
        let text = (title.as_str(), section.as_str());
        match work.found.open_pull() {
            Some(pull) => self.update(&work.found.hosted, pull, text, became_draft)?,
            None => self.create(work, text, must_fork)?,
        }
        Ok(())
    }

    fn nothing_to_change(&mut self, work: &Work<'_>) {
        let Found { base, pull, .. } = &work.found;
        self.row.action = Action::Unchanged;
        self.row.detail = match pull {
            Some(pull) if pull.state == State::Merged => "merged".to_owned(),
            _ => format!("nothing to change on {base}"),
        };
        if !work.prepared.steps.is_empty() {
            self.row.detail += &format!("; {}", steps_left(work));
        }
        if let Some(Pull { number, .. }) = work.found.open_pull() {
            let close = format!("close it with `{}`", self.close_command());
            let (message, help) = match self.request.options.since {
                Some(_) => (
                    format!(
                        "#{number} is open, but `{base}` has all that the manifest changed since that revision"
                    ),
                    format!(
                        "check that `--since` names the commit before the campaign's change; if it does, {close}"
                    ),
                ),
                None => (format!("#{number} is open, but `{base}` needs no change"), close),
            };
            self.findings.push(Finding::new(PULL_REQUEST_OBSOLETE, message).help(help));
        }
    }

    /// Whether no pull request may be opened: a person closed the last one, or its wave is not due.
    fn is_held_back(&mut self, found: &Found) -> bool {
        match &found.pull {
            Some(pull) if pull.is_open() => return false,
            Some(pull) if pull.is_declined() => {
                self.row.detail = format!("#{} was closed without merging", pull.number);
                let help = format!("reopen it, or allow a new one with `{}`", self.close_command());
                self.findings
                    .push(Finding::new(PULL_REQUEST_DECLINED, &self.row.detail).help(help));
                return true;
            }
            _ => self.row.link = Link::default(),
        }
        let must_wait = self.request.next_wave_only && !self.row.waits_for.is_empty();
        if must_wait {
            self.row.detail = format!("waits for {}", list(&self.row.waits_for, 6));
        }
        must_wait
    }

    fn push(&mut self, work: &Work<'_>) -> Result<(), Finding> {
        let Work { found, head, workdir, prepared } = work;
        let Some(staged) = &prepared.push else { return Ok(()) };
        match head {
            Some(head) if self.campaign.execute => {
                let commit = self.commit(work, staged)?;
                self.forking().sync_fork(work, staged)?;
                let push = || {
                    let outcome =
                        workdir.push(&head.clone_url, prepared.lease.as_deref(), Some(&commit));
                    outcome.map_err(|failure| explain_refused_push(failure, head, &found.hosted))
                };
                match push() {
                    Err(failure) if failure.message.contains("shallow update not allowed") => {
                        workdir.deepen(&found.hosted.clone_url, &found.base)?;
                        push()?;
                    }
                    outcome => outcome?,
                }
            }
            _ => {
                // This is only a warning, because the real run may be on another machine.
                if let Err(failure) =
                    self.can_commit.get_or_init(|| workdir.check_can_commit(staged))
                {
                    self.findings.push(failure.clone().severity(Severity::Warning));
                }
                self.forking().sync_fork(work, staged)?;
            }
        }
        self.row.push = true;
        Ok(())
    }

    fn close_command(&self) -> String {
        format!("pr close --branch {} --repo {}", self.campaign.branch, self.repo.name)
    }

    /// The title that the pull request is to have, and whether the tool has worded it. A title that
    /// a person has chosen, with `--title` or on the forge, stays until `--title` gives another.
    fn title(&self, Work { found, prepared, .. }: &Work<'_>) -> (String, bool) {
        let is_chosen = |pull: &&Pull| {
            let is_own =
                pull.record().is_some_and(|record| record.is_own_title(pull.plain_title()));
            !is_own && !pull.plain_title().is_empty()
        };
        let chosen = found.open_pull().filter(is_chosen).map(Pull::plain_title);
        match self.request.wording.given_title().or(chosen) {
            Some(title) => (title.to_owned(), false),
            None => (body::own_title(&prepared.purpose, &prepared.changes), true),
        }
    }

    fn commit(&self, work: &Work<'_>, staged: &Staged) -> Result<String, Finding> {
        let earlier = [work.found.open_pull().map_or("", Pull::plain_title), DEFAULT_TITLE];
        work.workdir.commit(staged, &self.title(work).0, &earlier, self.request.signs_off)
    }

    /// Turns an open pull request into a draft if it gains a step, and says whether it did. Steps
    /// that were listed before do not count: a person has seen them, and may have marked it ready.
    fn draft_if_steps_are_new(&mut self, work: &mut Work<'_>) -> Result<bool, Finding> {
        let Work { found: Found { hosted, pull, .. }, prepared, .. } = work;
        let Some(pull) = pull else { return Ok(false) };
        if !pull.is_open() || pull.is_draft || prepared.steps.is_empty() {
            return Ok(false);
        }
        let is_new = pull.body.as_ref().and_then(|body| body::has_new_step(body, &prepared.steps));
        // If the body no longer says what was listed, only a new commit can have brought a step.
        if !is_new.unwrap_or(prepared.push.is_some()) {
            return Ok(false);
        }
        if self.campaign.execute
            && let Some(refusal) = self.campaign.forge.make_draft(hosted, pull)?
        {
            self.findings
                .push(incomplete(&format!("has new steps, but is not a draft: {refusal}")));
            return Ok(false);
        }
        self.row.draft = true;
        Ok(true)
    }

    fn wanted_labels(&self) -> Vec<String> {
        let labels = self.repo.labels.iter().chain(self.request.labels).cloned();
        labels.collect::<IndexSet<_>>().into_iter().collect()
    }

    fn section(&self, Work { found, prepared, .. }: &Work<'_>, own_title: Option<&str>) -> String {
        Section {
            wording: &self.request.wording,
            purpose: &prepared.purpose,
            changes: &prepared.changes,
            run_files: &prepared.run_files,
            regenerated_files: &prepared.regenerated_files,
            after: self.after.clone(),
            with: self.with.clone(),
            steps: &prepared.steps,
            record: Record::new(
                prepared.packages(self.campaign.fleet, self.repo),
                self.wanted_labels(),
                self.waits_for_steps.clone(),
                &prepared.steps,
            )
            .with_stakes(prepared.stakes())
            .with_title(own_title, found.open_pull().and_then(Pull::record)),
        }
        .markdown()
    }

    fn create(&mut self, work: &Work<'_>, text: (&str, &str), forked: bool) -> Result<(), Finding> {
        let hosted = &work.found.hosted;
        self.row.draft = self.request.is_draft || !work.prepared.steps.is_empty();
        if let Some(head) = &work.head
            && self.campaign.execute
        {
            let Some(pull) = self.post(&work.found, head, text)? else {
                self.row.action = Action::Unchanged;
                self.row.detail = format!("{} has the change already", work.found.base);
                return Ok(());
            };
            self.row.link = pull.link();
        }
        self.row.action = Action::Create;
        let details = [
            Some(count(self.row.files.len(), "file")),
            forked.then(|| "new fork".to_owned()),
            self.row.draft.then(|| "draft".to_owned()),
            (!work.prepared.steps.is_empty()).then(|| steps_left(work)),
        ];
        self.row.detail = list(details.into_iter().flatten(), usize::MAX);
        self.label(hosted, self.wanted_labels()).map(drop)
    }

    /// Opens the pull request exactly once. `None` if the branch has nothing to merge.
    fn post(
        &mut self,
        found: &Found,
        head: &Hosted,
        (title, body): (&str, &str),
    ) -> Result<Option<Pull>, Finding> {
        let Campaign { forge, host, branch, .. } = self.campaign;
        let Found { hosted, base, .. } = found;
        let mut failures = 0;
        loop {
            let is_draft = self.row.draft;
            let new = NewPull { title, body, head, branch, base, is_draft };
            let failure = match forge.create_pull(hosted, &new) {
                Ok(answer) if answer.is_success() => match Pull::read(&answer.json, hosted.owner())
                {
                    Some(pull) => return Ok(Some(pull)),
                    None => answer.refusal(),
                },
                Ok(answer) if answer.status == 422 && answer.mentions("no commits between") => {
                    return Ok(None);
                }
                Ok(answer) if answer.status == 422 && is_draft && answer.mentions("draft") => {
                    self.findings
                        .push(incomplete(&format!("is not a draft: {}", answer.explanation)));
                    self.row.draft = false;
                    continue;
                }
                Ok(answer)
                    if answer.status >= 500
                        || answer.status == 409
                        || answer.mentions("already exists") =>
                {
                    answer.refusal()
                }
                Ok(answer) => return Err(answer.refusal()),
                Err(failure) => failure,
            };
            // The request may have taken effect all the same.
            failures += 1;
            host.sleep(backoff(failures));
            match self.campaign.find_pull(hosted, base)?.filter(Pull::is_open) {
                Some(pull) => return Ok(Some(pull)),
                None if failures == ATTEMPTS => return Err(failure),
                None => {}
            }
        }
    }

    fn update(
        &mut self,
        hosted: &Hosted,
        pull: &Pull,
        (title, section): (&str, &str),
        became_draft: bool,
    ) -> Result<(), Finding> {
        let mut updated = Vec::from_iter(self.row.push.then_some("branch"));
        updated.extend(became_draft.then_some("draft"));
        // Set the labels first, because the new body records them as set.
        if self.label(hosted, self.missing_labels(pull))? {
            updated.push("labels");
        }
        let mut fields = Map::new();
        if ![title, ""].contains(&&*pull.title) && pull.plain_title() != title {
            let prefix = if pull.title.starts_with(DRAFT_PREFIX) { DRAFT_PREFIX } else { "" };
            fields.insert("title".to_owned(), format!("{prefix}{title}").into());
            updated.push("title");
        }
        if let Some(body) = pull.body.as_ref().and_then(|body| body::with_section(body, section)) {
            fields.insert("body".to_owned(), body.into());
            updated.push("body");
        }
        if self.campaign.execute && !fields.is_empty() {
            self.campaign.forge.edit_pull(hosted, pull.number, &Value::Object(fields))?;
        }
        (self.row.action, self.row.detail) = match updated[..] {
            [] => (Action::Unchanged, "up to date".to_owned()),
            _ => (Action::Update, updated.join(", ")),
        };
        Ok(())
    }

    /// The labels to add. One that was set earlier and is gone was removed by a person, so it stays
    /// off. But no labels at all means that the run which opened the pull request was interrupted.
    fn missing_labels(&self, pull: &Pull) -> Vec<String> {
        let mut wanted = self.wanted_labels();
        if pull.labels.as_ref().is_none_or(|present| !present.is_empty()) {
            let asked = pull.record().unwrap_or_default().labels;
            let known: Vec<_> = pull.labels.iter().flatten().chain(&asked).collect();
            wanted.retain(|label| !known.iter().any(|other| other.eq_ignore_ascii_case(label)));
        }
        wanted
    }

    /// Adds those of `labels` that the forge takes, and says whether there were any.
    fn label(&mut self, hosted: &Hosted, mut labels: Vec<String>) -> Result<bool, Finding> {
        let forge = self.campaign.forge;
        if labels.is_empty() {
            return Ok(false);
        }
        let mut refuse = |labels: &[String], cause: &str| {
            let message = format!("lacks the labels {}: {cause}", list(labels, 10));
            self.findings.push(incomplete(&message));
        };
        if !hosted.may_label {
            refuse(&labels, "the token may not set labels there");
            return Ok(false);
        }
        if let Some(known) = forge.known_labels(hosted)? {
            let unknown: Vec<_> = labels.extract_if(.., |label| !known.contains(label)).collect();
            if !unknown.is_empty() {
                refuse(&unknown, "the repo does not define them");
            }
        }
        if labels.is_empty() {
            return Ok(false);
        }
        let number = match self.row.link.number {
            Some(number) if self.campaign.execute => number,
            _ => return Ok(true),
        };
        match forge.add_labels(hosted, number, &labels)? {
            answer if (400..500).contains(&answer.status) => {
                refuse(&labels, &answer.refusal().message);
                Ok(false)
            }
            answer => answer.success().map(|_| true),
        }
    }
}

fn incomplete(fault: &str) -> Finding {
    Finding::new(PULL_REQUEST_INCOMPLETE, format!("the pull request {fault}"))
        .help("ask a maintainer of the repo to set this on the pull request")
}

fn steps_left(work: &Work<'_>) -> String {
    format!("{} left to a person", count(work.prepared.steps.len(), "step"))
}

fn check_may_write(Work { found, head, prepared, .. }: &Work<'_>) -> Result<(), Finding> {
    if found.hosted.is_archived {
        return Err(Finding::new(NO_PERMISSION, format!("{} is archived", found.hosted.name))
            .help("remove it from the manifest, or choose other repos with `--repo`"));
    }
    match head {
        Some(head) if prepared.push.is_some() && !head.may_push => {
            Err(Finding::new(NO_PERMISSION, format!("the token may not push to {}", head.name))
                .help("use `--fork`, or a token with write access"))
        }
        _ => Ok(()),
    }
}
