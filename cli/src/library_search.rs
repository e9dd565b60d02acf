//! Lets an LLVM that set-up unpacked find the shared libraries that were unpacked with it.
//!
//! Its programs name their own `lib` as a `DT_RUNPATH`, which serves only the libraries that they need
//! directly. As a `DT_RPATH`, it also serves those that the libraries need.

use anyhow::Result;
use object::elf::{DT_RPATH, DT_RUNPATH};
use object::{Object, ObjectSection};
use std::fs::{self, File};
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};

/// The bytes of an entry of the dynamic section: a tag and a value.
const ENTRY: usize = 16;

/// Gives `folder` a link to each entry of `source` that it lacks. There may be no `source`.
pub fn link_missing(source: &Path, folder: &Path) -> Result<()> {
    for entry in fs::read_dir(source).into_iter().flatten() {
        let entry = entry?;
        let link = folder.join(entry.file_name());
        if link.symlink_metadata().is_err() {
            symlink(entry.path(), link)?;
        }
    }
    Ok(())
}

/// Makes the programs of the LLVM in `folder` find the libraries in each of `shared`.
pub fn extend(folder: &Path, shared: &[PathBuf]) -> Result<()> {
    shared.iter().try_for_each(|shared| link_missing(shared, &folder.join("lib")))?;
    for program in fs::read_dir(folder.join("bin")).into_iter().flatten() {
        let program = program?;
        if program.file_type()?.is_file() {
            pass_search_path_on(&program.path())?;
        }
    }
    Ok(())
}

/// Changes the tag in `program`. A script is left as it is.
fn pass_search_path_on(program: &Path) -> Result<()> {
    let bytes = fs::read(program)?;
    let elf = object::File::parse(&*bytes).ok();
    let dynamic = elf.and_then(|elf| elf.section_by_name(".dynamic")?.file_range());
    let Some((start, length)) = dynamic else { return Ok(()) };
    let [old, new] = [DT_RUNPATH, DT_RPATH].map(|tag| u64::from(tag).to_ne_bytes());
    let mut entries = (start..start + length).step_by(ENTRY);
    if let Some(entry) = entries.find(|&entry| bytes[entry as usize..].starts_with(&old)) {
        File::options().write(true).open(program)?.write_all_at(&new, entry)?;
    }
    Ok(())
}

#[test]
fn a_program_finds_the_library_that_its_library_needs() {
    use crate::process::output;
    use std::process::Command;
    let root = tempfile::tempdir().unwrap();
    let build = "mkdir bin lib shared
        echo 'int far(void) { return 0; }' | cc -xc - -shared -o shared/libfar.so
        echo 'int far(void); int near(void) { return far(); }' |
            cc -xc - -shared -Lshared -lfar -o lib/libnear.so
        echo 'int near(void); int main(void) { return near(); }' | cc -xc - -Llib -lnear -o bin/app \
            -Wl,--enable-new-dtags,-rpath-link,shared,-rpath,'$ORIGIN/../lib'";
    output(Command::new("sh").current_dir(&root).args(["-ec", build])).unwrap();
    let run = || output(&mut Command::new(root.path().join("bin/app")));
    assert!(run().unwrap_err().to_string().contains("libfar.so"));
    extend(root.path(), &[root.path().join("shared")]).unwrap();
    run().unwrap();
}
