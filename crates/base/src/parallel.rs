//! Independent work on a few threads.

use std::sync::Mutex;

const MAX_CORES: usize = 8;

/// How many threads are worth starting for work that keeps a core busy.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CORES)
}

/// Maps `items` on up to `threads` threads, which take them in order. The results keep that order.
pub fn map<I, R>(items: I, threads: usize, work: impl Fn(I::Item) -> R + Sync) -> Vec<R>
where
    I: IntoIterator<IntoIter: ExactSizeIterator + Send>,
    R: Send,
{
    let items = items.into_iter();
    let threads = threads.min(items.len());
    let queue = Mutex::new(items.enumerate());
    let drain = || -> Vec<(usize, R)> {
        let taken = std::iter::from_fn(|| queue.lock().ok()?.next());
        taken.map(|(index, item)| (index, work(item))).collect()
    };
    let mut results = std::thread::scope(|scope| {
        // If the system refuses a thread, this one does its share.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, drain).ok();
        let others: Vec<_> = (1..threads).filter_map(spawn).collect();
        let mut results = drain();
        results.extend(others.into_iter().flat_map(finish));
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

fn finish<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
