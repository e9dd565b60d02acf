//! `warpstack flags`: the arguments that `warpstack cc` gives clang, for builds that run clang.

use crate::clang::Clang;
use crate::compile;
use crate::request::Request;
use crate::response_file;
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

/// The arguments with which `clang` does what `request` asks. They go after a link's objects.
fn arguments(clang: &Clang, request: &Request) -> Result<Vec<OsString>> {
    // Only `warpstack cc` can set the environment in which the stand-ins learn of these two.
    ensure!(
        !clang.is_old(),
        "flags are not enough for clang {}; build with CC=\"warpstack cc\"",
        clang.version
    );
    ensure!(
        request.value_of("--cuda-path=").is_none(),
        "--cuda-path= works only with `warpstack cc`; set CUDA_HOME for the whole build"
    );
    Ok(compile::command(clang, request)?.get_args().map(Into::into).collect())
}

/// The flags for `request` as one line for a shell. Only words that need quotes have them.
pub fn line(request: &Request) -> Result<OsString> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"+,-./:=@_".contains(byte);
    let quoter = shlex::bytes::Quoter::new();
    let mut words = Vec::new();
    for argument in arguments(&Clang::chosen()?, request)? {
        let word = argument.into_vec();
        let plain = !word.is_empty() && word.iter().all(is_plain);
        words.push(if plain { word } else { quoter.quote(&word)?.into_owned() });
    }
    Ok(OsString::from_vec(words.join(&b' ')))
}

/// Writes to `folder` a `warpstack.pc` with the flags for `request`.
///
/// They are in response files beside it, because pkg-config reorders flags and drops repeated ones.
pub fn write_pkg_config(request: Request, folder: &Path) -> Result<()> {
    let clang = Clang::chosen()?;
    let link = response_file::join(arguments(&clang, &request)?);
    let compile =
        response_file::join(arguments(&clang, &Request { only_compiles: true, ..request })?);
    let package = format!(
        "Name: warpstack\nDescription: OpenMP offload with warpstack as the device runtime\n\
         Version: {}\nCflags: @${{pcfiledir}}/warpstack.cflags\nLibs: @${{pcfiledir}}/warpstack.libs\n",
        env!("CARGO_PKG_VERSION")
    );
    let write = || {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("warpstack.cflags"), compile)?;
        fs::write(folder.join("warpstack.libs"), link)?;
        fs::write(folder.join("warpstack.pc"), package)
    };
    write().with_context(|| format!("cannot write warpstack.pc in {}", folder.display()))
}
