//! Lists the workspace's source for the command to carry; see `src/installation.rs`.

use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The kinds of file that the workspace is built from.
const KINDS: [&str; 8] = ["c", "cmake", "h", "ll", "lock", "md", "rs", "toml"];

/// Adds the source files under `folder`, leaving out hidden folders and those that Cargo builds in.
fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        if entry.file_type()?.is_dir() {
            if name != "target" && !name.as_encoded_bytes().starts_with(b".") {
                collect(&path, files)?;
            }
        } else if name == "LICENSE"
            || KINDS.iter().any(|kind| path.extension() == Some(kind.as_ref()))
        {
            files.push(path);
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let workspace = package.parent().ok_or("the package is in no folder")?;
    let mut files = Vec::new();
    // What `cargo package` makes has no workspace around it.
    if cfg!(feature = "source") && workspace.join("include/warpstack.h").exists() {
        collect(workspace, &mut files)?;
    }
    files.sort();
    let (mut list, mut digest) = (String::new(), DefaultHasher::new());
    for file in &files {
        println!("cargo::rerun-if-changed={}", file.display());
        let name = file.strip_prefix(workspace)?;
        (name, fs::read(file)?).hash(&mut digest);
        writeln!(list, "({name:?}, include_bytes!({file:?})),")?;
    }
    println!("cargo::rustc-env=WARPSTACK_SOURCE_DIGEST={:016x}", digest.finish());
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("source.rs"), format!("&[{list}]"))?)
}
