//! The real clock, and progress on stderr: a bar on a terminal, and plain lines in a log.

use std::time::{Duration, SystemTime};

use indicatif::{ProgressBar, ProgressStyle};

use base::finding::count;
use campaign::Host;

use crate::cli::progress::to_stderr;

pub struct Terminal(ProgressBar);

impl Terminal {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{prefix:>10} [{bar:28}] {pos}/{len} {msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_bar()).progress_chars("=> ");
        Self(ProgressBar::new(0).with_style(style))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

impl Host for Terminal {
    fn now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }

    fn begin(&self, stage: &str, repos: usize) {
        if self.0.is_hidden() {
            self.say(&format!("{stage} {}", count(repos, "repo")));
        }
        self.0.update(|state| {
            state.set_pos(0);
            state.set_len(repos as u64);
        });
        self.0.set_prefix(stage.to_owned());
        self.0.set_message("");
    }

    fn advance(&self, repo: &str) {
        self.0.set_message(repo.to_owned());
        self.0.inc(1);
    }

    fn say(&self, message: &str) {
        self.0.suspend(|| to_stderr(&format!("{message}\n")));
    }
}
