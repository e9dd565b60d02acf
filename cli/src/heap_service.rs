//! Links the library that grows the heap from the host.

use crate::variant::{Heap, Variant};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::path::Path;

/// A variant's library of the header's host entries.
pub const LIBRARY: &str = "libwarpstack-host.a";
/// The same, with the wrappers through which an OpenMP program starts the service by itself.
pub const OPENMP_LIBRARY: &str = "libwarpstack-host-openmp.a";
/// The file, in an installation, with the functions that those wrap.
pub const WRAPPED: &str = "lib/warpstack-wrapped.txt";

/// The flags for a link, to go after its objects. Only a heap `on_nvidia_gpu` is served.
pub fn link_flags(prefix: &Path, variant: Variant, on_nvidia_gpu: bool) -> Result<Vec<OsString>> {
    let libraries = variant.libraries(prefix);
    if !on_nvidia_gpu || variant.heap == Heap::Vendor {
        return Ok(vec!["-Xlinker".into(), libraries.join(LIBRARY).into()]);
    }
    let list = prefix.join(WRAPPED);
    let functions = std::fs::read_to_string(&list)
        .with_context(|| format!("cannot read {}", list.display()))?;
    // clang adds the call that registers the image after this library, so it is asked for here.
    let mut wraps = "-Wl,--undefined=__wrap___tgt_register_lib".to_owned();
    wraps.extend(functions.lines().flat_map(|name| [",--wrap=", name]));
    Ok(vec![wraps.into(), "-Xlinker".into(), libraries.join(OPENMP_LIBRARY).into()])
}
