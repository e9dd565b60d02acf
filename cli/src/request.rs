//! The arguments of `warpstack cc`, and what they ask of clang.

use crate::variant::{Heap, Variant};
use crate::{cuda, response_file, simulate};
use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use std::ffi::OsString;
use std::path::PathBuf;

/// The flags that stop clang after its preprocessor.
const PREPROCESSING: [&str; 3] = ["-E", "-M", "-MM"];
/// The other flags that stop it before the link.
const COMPILING: [&str; 4] = ["-c", "-S", "-fsyntax-only", "--offload-device-only"];
/// The flags that make it answer and end, whatever else it is given.
const QUESTIONS: [&str; 4] = ["--version", "--help", "-dumpversion", "-dumpmachine"];
/// The flags whose next argument is for another program.
const FORWARDING: [&str; 5] = ["-Xlinker", "-Xoffload-linker", "-Xassembler", "-Xclang", "-mllvm"];

/// What the user asked for.
#[derive(Debug, Default, PartialEq)]
pub struct Request {
    /// The build of the runtime.
    pub variant: Variant,
    /// Whether the kernels are for the simulator.
    pub simulate: bool,
    /// Whether no link follows, whatever the arguments say.
    pub only_compiles: bool,
    /// The arguments that are clang's, with those of response files in place.
    pub arguments: Vec<OsString>,
}

impl Request {
    /// Takes warpstack's own flags out of `arguments`.
    pub fn parse(arguments: Vec<OsString>) -> Result<Self> {
        let mut request = Self::default();
        for argument in response_file::expand(arguments)? {
            match argument.to_str().and_then(|text| text.strip_prefix("--warpstack-")) {
                None if argument == simulate::FLAG => request.simulate = true,
                None => request.arguments.push(argument),
                Some("checked") => request.variant.checked = true,
                Some(flag) => {
                    let Some(heap) = flag.strip_prefix("heap=") else {
                        bail!(
                            "unknown flag {argument:?}; there are --warpstack-heap=KIND and --warpstack-checked"
                        );
                    };
                    request.variant.heap = Heap::from_str(heap, true).map_err(|_| {
                        anyhow!(
                            "--warpstack-heap is {heap:?}, but must be slab, no-reclaim or vendor"
                        )
                    })?;
                }
            }
        }
        Ok(request)
    }

    /// The arguments that clang itself reads.
    fn own(&self) -> impl Iterator<Item = &OsString> {
        let mut forwarded = false;
        self.arguments.iter().filter(move |&argument| {
            let next = !forwarded && FORWARDING.iter().any(|flag| argument == flag);
            !std::mem::replace(&mut forwarded, next)
        })
    }

    /// The value of the last argument that starts with `prefix`.
    pub fn value_of(&self, prefix: &str) -> Option<&str> {
        self.own().filter_map(|argument| argument.to_str()?.strip_prefix(prefix)).last()
    }

    /// Whether clang has a file or a library to work on. Without one, a linker flag would make it link.
    pub fn has_input(&self) -> bool {
        let is_file = |word: &OsString| word == "-" || !word.as_encoded_bytes().starts_with(b"-");
        let asks = self.has_any(&QUESTIONS) || self.value_of("-print-").is_some();
        !asks && (self.arguments.iter().any(is_file) || self.value_of("-l").is_some())
    }

    /// Whether any argument is one of `flags`.
    pub fn has_any(&self, flags: &[&str]) -> bool {
        self.own().any(|argument| flags.iter().any(|flag| argument == flag))
    }

    /// Whether clang stops after its preprocessor.
    pub fn only_preprocesses(&self) -> bool {
        self.has_any(&PREPROCESSING)
    }

    /// Whether clang may go on to link a program.
    pub fn links(&self) -> bool {
        !(self.only_compiles || self.only_preprocesses() || self.has_any(&COMPILING))
    }

    /// Whether the kernels' objects are bitcode, as they are unless the user says otherwise.
    pub fn optimises_at_link(&self) -> bool {
        let flags = self.own().filter_map(|argument| argument.to_str());
        flags.filter(|flag| flag.starts_with("-f") && flag.contains("offload-lto")).last()
            != Some("-fno-offload-lto")
    }

    /// The level at which clang optimises the device link.
    pub fn link_optimisation(&self) -> u32 {
        match self.value_of("-O") {
            Some("0") => 0,
            Some("" | "1" | "g") => 1,
            Some("3" | "4" | "fast") => 3,
            _ => 2,
        }
    }

    /// The CUDA tools that the user named, or else those that can be found.
    pub fn cuda(&self) -> Result<PathBuf> {
        self.value_of("--cuda-path=").map_or_else(cuda::find, |path| Ok(path.into()))
    }
}
