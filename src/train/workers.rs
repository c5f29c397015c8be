//! Long tasks on threads of their own. On rayon's pool they would starve the short ones within them.

use crate::engine::TrainConfig;
use crate::error::{Error, Result};
use std::sync::{Mutex, PoisonError};

/// Multiply-adds of a step, counted as if no pixel were blank, that one thread does faster than two:
/// about 20 µs of work.
const WORK_FOR_ONE: usize = 2_000_000;
/// The further work that pays for each further thread. Only two have been timed, so this is cautious.
const WORK_PER_HELPER: usize = 5_000_000;
/// Updating a weight takes about as long as this many images' products with it.
const UPDATE_AS_IMAGES: usize = 48;
/// Fetching a pixel takes about as long as its products with this many weights.
const FETCH_AS_WEIGHTS: usize = 16;

/// Does `tasks` in order, up to `workers` at a time. After a failure those under way end, and no more begin.
pub fn side_by_side<T: Send>(
    tasks: Vec<T>,
    workers: usize,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let helpers = workers.min(tasks.len()).saturating_sub(1);
    let queue = Mutex::new(tasks.into_iter());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let worker =
        || std::iter::from_fn(next).try_for_each(&work).inspect_err(|_| while next().is_some() {});
    std::thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(worker)).collect();
        let own = worker();
        let ends = helpers.into_iter().map(|helper| helper.join());
        ends.map(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .fold(own, Result::and)
    })
}

/// Runs `work` with a pool of `threads`.
pub fn on_threads(threads: usize, work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(Error::Threads)?.install(work)
}

/// How many threads one run of `config` can keep busy. More would spend longer meeting than working.
pub fn threads_that_help(config: &TrainConfig) -> usize {
    let model = &config.architecture;
    let image = model.multiply_adds().sum::<f64>() as usize
        + model.layers[0].input.len() * FETCH_AS_WEIGHTS;
    let update = (model.weight_count() as usize).saturating_mul(UPDATE_AS_IMAGES);
    let step = image.saturating_mul(config.batch_size).saturating_add(update);
    1 + step.saturating_sub(WORK_FOR_ONE).div_ceil(WORK_PER_HELPER)
}
