//! Signs of life during long work.

use std::io::{IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

/// Runs `work`. If that takes a while, a terminal shows what is being done, and for how long.
pub fn during<T>(doing: &str, work: impl FnOnce() -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work();
    }
    let start = Instant::now();
    reporting(|| format!("{doing} ({} s)", start.elapsed().as_secs()), work)
}

/// Runs `work`, and shows `status` meanwhile: beside a spinner on a terminal, and elsewhere as a
/// line now and then.
pub fn reporting<T>(status: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    std::thread::scope(|scope| {
        let (_working, finished) = mpsc::channel::<()>();
        let show = move || {
            let spinner = std::io::stderr().is_terminal().then(ProgressBar::new_spinner);
            let pause = Duration::from_millis(if spinner.is_some() { 250 } else { 5000 });
            while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                match &spinner {
                    Some(spinner) => {
                        spinner.set_message(status());
                        spinner.tick();
                    }
                    None => to_stderr(&format!("{}\n", status())),
                }
            }
            spinner.inspect(|spinner| spinner.finish_and_clear());
        };
        _ = std::thread::Builder::new().spawn_scoped(scope, show);
        work()
    })
}

/// Writes progress or a diagnostic. There is nowhere to report a failure to do so.
pub fn to_stderr(text: &str) {
    _ = std::io::stderr().write_all(text.as_bytes());
}
