//! Work on all cores.

use anyhow::{Result, ensure};
use rayon::prelude::*;

/// The results of `work` on each of `items`, in order, or else all of its errors.
pub fn map<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync + Send,
) -> Result<Vec<R>> {
    let results: Vec<_> = items.par_iter().with_max_len(1).map(work).collect();
    let errors: Vec<_> =
        results.iter().filter_map(|result| Some(format!("{:#}", result.as_ref().err()?))).collect();
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    results.into_iter().collect()
}
