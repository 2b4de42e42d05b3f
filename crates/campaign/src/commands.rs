//! Runs the shell commands of `--run` and of a repo's `after` in a clone, each with a time limit.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use base::finding::Finding;
use base::rules::campaign::COMMAND_FAILED;
use fleet::model::Repo;

use crate::git::Workdir;

/// Only the end of a command's output is kept, because a command in a loop can print gigabytes.
const KEPT_BYTES: usize = 64 << 10;
const EXIT_POLL: Duration = Duration::from_millis(2);

pub struct Shell<'a> {
    pub workdir: &'a Workdir<'a>,
    pub repo: &'a Repo,
    /// The time that each command may take.
    pub timeout: Duration,
}

impl Shell<'_> {
    /// Runs `scripts` in turn, and stops at the first failure. `source` says where they were given.
    pub fn run(&self, scripts: &[String], source: &str) -> Result<(), Finding> {
        if scripts.is_empty() {
            return Ok(());
        }
        let group = ProcessGroup::start(self.workdir.command("sh")).map_err(|error| {
            Finding::new(COMMAND_FAILED, format!("cannot start `sh`: {error}"))
                .help(format!("put `sh` on the PATH; it runs the commands from {source}"))
        })?;
        for script in scripts {
            let mut help = format!(
                "the command comes from {source}, and ran in {}",
                self.workdir.folder.display()
            );
            let mut output = VecDeque::new();
            let fault = match self.run_one(script, &group, &mut output) {
                Ok(Some(status)) if status.success() => continue,
                Ok(Some(status)) => format!("failed with {status}"),
                Ok(None) => {
                    help += "; if it needs more time, raise `--command-timeout`";
                    format!("timed out after {} s", self.timeout.as_secs())
                }
                Err(error) => format!("could not run: {error}"),
            };
            let output = self.workdir.last_lines(output.make_contiguous());
            let message = format!("`{}` {fault}\n{output}", self.workdir.redact(script));
            return Err(Finding::new(COMMAND_FAILED, message.trim_end()).help(help));
        }
        Ok(())
    }

    /// Returns `None` if the command timed out.
    fn run_one(
        &self,
        script: &str,
        group: &ProcessGroup,
        output: &mut VecDeque<u8>,
    ) -> io::Result<Option<ExitStatus>> {
        let (reader, writer) = io::pipe()?;
        let chunks = read_in_background(reader)?;
        let mut child = self
            .workdir
            .command("sh")
            .args(["-c", script])
            .env("RECIPEGEN_REPO", &self.repo.name)
            .env("RECIPEGEN_RELEASE", self.repo.release.to_string())
            .stdout(writer.try_clone()?)
            .stderr(writer)
            .process_group(group.id())
            .spawn()?;

        // This does not use `Host::now`, because a child process runs on the real clock.
        let started = Instant::now();
        let time_left = || self.timeout.checked_sub(started.elapsed());
        // The output ends when the command and its background jobs have all closed it.
        while let Some(Ok(chunk)) = time_left().map(|time| chunks.recv_timeout(time)) {
            output.extend(chunk);
            output.drain(..output.len().saturating_sub(KEPT_BYTES));
        }
        while time_left().is_some() {
            if let Some(status) = child.try_wait()? {
                return Ok(Some(status));
            }
            std::thread::sleep(EXIT_POLL);
        }
        child.kill()?;
        child.wait().map(|_| None)
    }
}

fn read_in_background(mut reader: PipeReader) -> io::Result<Receiver<Vec<u8>>> {
    let (sender, receiver) = mpsc::sync_channel(1);
    std::thread::Builder::new().spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = reader.read(&mut buffer) {
            if sender.send(buffer[..length].to_vec()).is_err() {
                break;
            }
        }
    })?;
    Ok(receiver)
}

/// A process group that is killed when this value is dropped, or when the tool dies.
///
/// A timeout must stop all that a command started, which takes a separate group. But Ctrl-C does
/// not reach a separate group. So its leader is a shell that kills the group as soon as a pipe
/// from this process closes.
struct ProcessGroup {
    leader: Child,
}

impl ProcessGroup {
    fn start(mut shell: Command) -> io::Result<Self> {
        // Signals for the group must not stop the leader, as when a command reads the terminal.
        let script = "trap '' HUP INT QUIT TERM TSTP TTIN TTOU; echo; read -r line; kill -s KILL 0";
        shell.args(["-c", script]).process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut group = Self { leader: shell.spawn()? };
        // The empty line says that the trap is set.
        if let Some(output) = &mut group.leader.stdout {
            output.read_exact(&mut [0])?;
        }
        Ok(group)
    }

    fn id(&self) -> i32 {
        self.leader.id().cast_signed()
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // `wait` closes the leader's input first. It returns once the leader has killed the group.
        _ = self.leader.wait();
    }
}
