//! The two solvers behind one face, which asks each question once.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jiff::Timestamp;

use base::finding::Finding;
use base::parallel;
use base::requirement::Format;

use crate::catalog::Catalog;
use crate::conda::Conda;
use crate::machine::Machine;
use crate::need::Ask;
use crate::sources::Sources;
use crate::uv::Wheels;

/// uv mostly waits for the network, so more runs than there are cores go at once.
const RUNS_FOR_EACH_CORE: usize = 2;

pub type Asks = BTreeSet<Ask>;

/// Each package that would be installed, by name.
pub type Solution = BTreeMap<String, Installed>;

#[derive(Default)]
pub struct Installed {
    pub version: String,
    /// The names of its own dependencies.
    pub needs: Vec<String>,
}

/// Why there is no solution.
#[derive(Clone)]
pub struct Refusal {
    /// In the solver's words.
    pub explanation: String,
    /// The packages that it says have no build for the machine, in the order that it names them.
    pub lacking: Vec<String>,
}

/// Why no build fits a requirement, whatever its own dependencies are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Absence {
    UnknownName,
    Yanked,
    /// With what rules out the newest build that the spec admits, if that is known.
    NoBuild(Option<String>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum End {
    Oldest,
    Newest,
}

pub type Outcome = Result<Solution, Refusal>;
pub type Picked = Result<String, Absence>;

/// An error means that there is no answer, as when an index is down.
pub trait Solver: Sync {
    fn solve(&self, machine: Machine, asks: &Asks) -> Result<Outcome, Finding>;

    /// The oldest or newest version with a build for the machine, whatever that build needs.
    fn pick(&self, machine: Machine, ask: &Ask, end: End) -> Result<Picked, Finding>;
}

/// The answers so far. A thread that asks what another is working out waits for it.
struct Answers<Question, Answer>(Mutex<HashMap<Question, Arc<OnceLock<Answer>>>>);

impl<Question: Eq + Hash, Answer: Clone> Answers<Question, Answer> {
    fn get(&self, question: Question, work_out: impl FnOnce() -> Answer) -> Answer {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let answer = all.entry(question).or_default().clone();
        drop(all);
        answer.get_or_init(work_out).clone()
    }
}

pub struct Solvers<'a> {
    sources: &'a Sources,
    conda: Conda<'a>,
    wheels: Wheels<'a>,
    solved: Answers<(Machine, Asks), Result<Arc<Outcome>, Finding>>,
    picked: Answers<(Machine, Ask, End), Result<Picked, Finding>>,
}

impl<'a> Solvers<'a> {
    pub fn new(catalog: &'a Catalog<'a>, sources: &'a Sources) -> Self {
        Self::as_of(catalog, sources, sources.as_of)
    }

    /// They do not see what was published after `as_of`.
    pub fn as_of(catalog: &'a Catalog<'a>, sources: &'a Sources, as_of: Option<Timestamp>) -> Self {
        Self {
            sources,
            conda: Conda::new(catalog, sources, as_of),
            wheels: Wheels::new(catalog, sources, as_of),
            solved: Answers(Mutex::default()),
            picked: Answers(Mutex::default()),
        }
    }

    /// The solver of a format, and the machine without what makes no difference to that solver.
    fn of(&self, format: Format, mut machine: Machine) -> (&dyn Solver, Machine) {
        if format == Format::Conda {
            return (&self.conda, machine);
        }
        // A wheel has its CUDA major in its name.
        machine.cuda = base::condition::CudaVersion::first_of(0);
        (&self.wheels, machine)
    }

    pub fn solve(&self, machine: Machine, asks: &Asks) -> Result<Arc<Outcome>, Finding> {
        let Some(first) = asks.first() else { return Ok(Arc::new(Ok(Solution::new()))) };
        let (solver, machine) = self.of(first.format, machine);
        self.solved.get((machine, asks.clone()), || solver.solve(machine, asks).map(Arc::new))
    }

    pub fn solves(&self, machine: Machine, asks: &Asks) -> Result<bool, Finding> {
        Ok(self.solve(machine, asks)?.is_ok())
    }

    pub fn pick(&self, machine: Machine, ask: &Ask, end: End) -> Result<Picked, Finding> {
        let (solver, machine) = self.of(ask.format, machine);
        self.picked.get((machine, ask.clone(), end), || solver.pick(machine, ask, end))
    }

    /// Works through `items` on several threads, as one stage of the run. Once one has failed, no
    /// other is started: each would wait as long for the same index.
    pub fn each<Item: Send, Done: Send>(
        &self,
        stage: &str,
        items: Vec<Item>,
        work: impl Fn(Item) -> Result<Done, Finding> + Sync,
    ) -> Result<Vec<Done>, Finding> {
        let (progress, fault) = (&self.sources.progress, OnceLock::new());
        progress.begin(stage, items.len());
        let done = parallel::map(items, RUNS_FOR_EACH_CORE * parallel::cores(), |item| {
            if fault.get().is_some() {
                return None;
            }
            let done = work(item).map_err(|finding| fault.set(finding));
            progress.advance();
            done.ok()
        });
        fault.into_inner().map_or_else(|| Ok(done.into_iter().flatten().collect()), Err)
    }
}
