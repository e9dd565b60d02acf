//! Files of arguments, which clang reads in place of `@FILE`.

use crate::compile::joined;
use crate::process;
use anyhow::{Result, ensure};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::process::{Command, ExitStatus};

/// Only a file that names itself is nested deeper.
const DEEPEST: u32 = 64;
/// The bytes of arguments that every Linux system lets a program have, with room to spare.
const LONGEST_COMMAND: usize = 64 << 10;

/// The arguments in `text`. Unlike a shell, clang has no comments, and a backslash always escapes.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), Vec::new(), None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.push(bytes.next().unwrap_or(byte)),
            (b'"' | b'\'', None) => quote = Some(byte),
            (b' ' | b'\t' | b'\r' | b'\n', None) => words.push(std::mem::take(&mut word)),
            _ if quote == Some(byte) => quote = None,
            _ => word.push(byte),
        }
    }
    words.push(word);
    words.into_iter().filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
}

/// The text of a file with `arguments`.
pub fn join(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<u8> {
    let mut text = Vec::new();
    for argument in arguments {
        for &byte in argument.as_ref().as_bytes() {
            text.extend(b"\\\"' \t\r\n".contains(&byte).then_some(b'\\'));
            text.push(byte);
        }
        text.push(b'\n');
    }
    text
}

/// `arguments`, with each file's in its place. One that cannot be read is left for clang to report.
pub fn expand(arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    expand_at(0, arguments)
}

fn expand_at(depth: u32, arguments: Vec<OsString>) -> Result<Vec<OsString>> {
    let mut expanded = Vec::new();
    for argument in arguments {
        let file = argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
        match file.and_then(|file| fs::read(file).ok()) {
            Some(text) => {
                ensure!(depth < DEEPEST, "the response file {argument:?} includes itself");
                expanded.extend(expand_at(depth + 1, split(&text))?);
            }
            None => expanded.push(argument),
        }
    }
    Ok(expanded)
}

/// Runs `clang`, with its arguments in a file if they are too long for the system.
pub fn run(clang: &mut Command) -> Result<ExitStatus> {
    let text = join(clang.get_args());
    if text.len() <= LONGEST_COMMAND {
        return process::status(clang);
    }
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, text)?;
    let mut short = Command::new(clang.get_program());
    short.envs(clang.get_envs().filter_map(|(name, value)| Some((name, value?))));
    process::status(short.arg(joined("@", file.path())))
}

#[test]
fn words_are_split_as_clang_splits_them_and_joined_back() {
    let words = split(b"-O2\r\n'a b'\"c'd\"  e\\ f '\\'' #g ''");
    assert_eq!(words, ["-O2", "a bc'd", "e f", "'", "#g"]);
    assert_eq!(split(&join(&words)), words);
}
