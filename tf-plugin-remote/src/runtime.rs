//! The threads that drive every connection of this process.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use tf_plugin_sdk::{ProcessLocal, Result, caller, catch_panic};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::timeout;

/// Beyond this, more threads only compete with the training job for cores.
const MOST_WORKERS: usize = 8;

/// Runs async code to its end on the kit's tokio runtime, which a forked child starts afresh.
///
/// Use it in a constructor, or in a [`Filesystem`](tf_plugin_sdk::Filesystem) of your own for a
/// backend that is no [`Store`](crate::Store).
///
/// Ctrl-C in Python drops `work`, and the result is then `CANCELLED`.
///
/// ```
/// let answer = tf_plugin_remote::block_on(async { Ok(6 * 7) })?;
/// assert_eq!(answer, 42);
/// # Ok::<(), tf_plugin_sdk::Error>(())
/// ```
///
/// # Panics
///
/// If it is called from async code.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let handle = handle()?;
    // Work that is cut off is dropped within the runtime too.
    let _context = handle.enter();
    let mut work = pin!(work);
    caller::wait(|tick| handle.block_on(async { timeout(tick, &mut work).await.ok() }))?
}

pub(crate) fn handle() -> Result<&'static Handle> {
    static RUNTIME: ProcessLocal<Runtime> = ProcessLocal::new();
    let runtime = RUNTIME.get_or_try_init(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Builder::new_multi_thread()
            .worker_threads(cores.min(MOST_WORKERS))
            .thread_name("tf-plugin-remote")
            .enable_all()
            .build()
    })?;
    Ok(runtime.handle())
}

/// Turns a panic into an error that has its location, on whichever thread `work` runs.
pub(crate) async fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut work = pin!(work);
    poll_fn(|context| {
        catch_panic(|| Ok(work.as_mut().poll(context)))
            .unwrap_or_else(|panic| Poll::Ready(Err(panic)))
    })
    .await
}
