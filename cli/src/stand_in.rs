//! This program, run by clang in place of `ptxas` or `nvlink`. It adjusts the real tool's input.

use crate::ptx::pattern;
use crate::{clang, cuda, hardware_stack, host_messages, process, unreached};
use anyhow::{Context, Result};
use object::{Object, ObjectSymbol};
use regex::Captures;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs};

/// The programs that this one stands in for.
pub const TOOLS: [&str; 2] = ["ptxas", "nvlink"];
/// The folder of an installation in whose `bin` this program has those names.
pub const FOLDER: &str = "libexec";
/// The runtime, as PTX that is linked after it is assembled.
pub const RUNTIME_PTX: &str = "warpstack.ptx";
/// The registers that the runtime's functions may use: few enough for a kernel at full occupancy.
pub const REGISTER_LIMIT: u32 = 32;
/// The first CUDA that reads PTX 8.8, which can limit a function's registers.
pub const REGISTER_LIMIT_RELEASE: [u32; 2] = [12, 9];
/// The head of a `malloc` or `free` that another object calls. From sm_90 on, `ptxas` takes those for
/// the driver's, and keeps the caller's values in registers past [`REGISTER_LIMIT`] without saving them.
const EXPORTED_ALLOCATOR: &str = r"\.(?:visible|weak) \.func [^;{]*?\b(?:malloc|free)\(";
/// The starts of the names of the runtime's own functions, and of its entries that hold much code.
const LIMITED_NAMES: &str = r"_R\w*9warpstack|warpstack_|__kmpc_(?:parallel_|data_sharing_|\w+_shared\()|_Z(?:nw|na|dl|da)|(?:omp_|__kmpc_)?(?:aligned_)?(?:(?:m|c|re)?alloc|free)\(";
/// The GPU that an old clang is told to compile for. All of them know it.
pub const NOMINAL_ARCHITECTURE: &str = "sm_70";

/// The environment variable with the folder of the real tools.
pub const CUDA: &str = "WARPSTACK_STAND_IN_CUDA";
/// The environment variable with the version of an old clang. Only then are the next two set.
pub const OLD_CLANG: &str = "WARPSTACK_STAND_IN_OLD_CLANG";
/// The environment variable with the real GPU.
pub const ARCHITECTURE: &str = "WARPSTACK_STAND_IN_ARCHITECTURE";
/// The environment variable with the path of [`RUNTIME_PTX`].
pub const RUNTIME: &str = "WARPSTACK_STAND_IN_RUNTIME";

fn told(variable: &str) -> Result<OsString> {
    env::var_os(variable).context("only `warpstack cc` may run warpstack under this name")
}

/// The folder of the real tools.
fn real_cuda() -> Result<PathBuf> {
    env::var_os(CUDA).map_or_else(cuda::find, |folder| Ok(folder.into()))
}

fn real(tool: &str) -> Result<Command> {
    Ok(Command::new(real_cuda()?.join("bin").join(tool)))
}

/// Acts as `tool`, one of [`TOOLS`].
pub fn run(tool: &str, arguments: Vec<OsString>) -> Result<ExitStatus> {
    let old_clang: Option<u32> =
        env::var(OLD_CLANG).ok().map(|version| version.parse()).transpose()?;
    let work = tempfile::tempdir()?;
    let mut command = real(tool)?;
    let image = process::output_file(&arguments);
    for argument in &arguments {
        if tool == "ptxas" && Path::new(argument).extension().is_some_and(|kind| kind == "s") {
            let program = fs::read_to_string(argument)?;
            let adjusted = match old_clang {
                Some(version) => {
                    rename_entries(&program, &fs::read_to_string(told(RUNTIME)?)?, version)
                }
                None => {
                    let mut program = crate::unread_state::remove(&program);
                    program = crate::exit_hook::add(&program).unwrap_or(program);
                    if host_messages::only_launched_kernels_run(&program) {
                        program = host_messages::redirect(program);
                    }
                    if cuda::release(&real_cuda()?)? >= REGISTER_LIMIT_RELEASE {
                        program = limit_registers(&program);
                    } else if pattern(EXPORTED_ALLOCATOR).is_match(&program) {
                        command.arg(format!("--maxrregcount={REGISTER_LIMIT}"));
                    }
                    program
                }
            };
            let copy = work.path().join("adjusted.ptx");
            fs::write(&copy, adjusted)?;
            command.arg(copy);
        } else if old_clang.is_some() && argument == NOMINAL_ARCHITECTURE {
            command.arg(told(ARCHITECTURE)?);
        } else if argument != "-lomptarget-nvptx" {
            command.arg(argument);
        }
    }
    if tool == "nvlink" && old_clang.is_some() {
        let [ptx, cubin] = [RUNTIME_PTX, "warpstack.cubin"].map(|name| work.path().join(name));
        let objects = arguments.iter().filter(|&file| Some(file) != image).map(Path::new);
        let objects = objects.filter(|file| file.extension().is_some_and(|kind| kind == "cubin"));
        fs::write(&ptx, runtime_for(objects)?)?;
        let mut ptxas = real("ptxas")?;
        ptxas
            .args(["-c", &format!("--maxrregcount={REGISTER_LIMIT}"), "--gpu-name"])
            .arg(told(ARCHITECTURE)?);
        process::output(ptxas.arg(ptx).arg("-o").arg(&cubin))?;
        command.arg(cubin);
    }
    let status = process::status(&mut command)?;
    if let Some(image) = image.filter(|_| tool == "nvlink" && status.success()) {
        hardware_stack::size_unbounded_kernels(image.as_ref())?;
    }
    Ok(status)
}

/// The runtime's PTX, as an old clang's `objects` need it.
fn runtime_for<'a>(objects: impl Iterator<Item = &'a Path>) -> Result<String> {
    let mut symbols = Vec::new();
    for path in objects {
        let bytes = fs::read(path)?;
        let elf = object::File::parse(&*bytes)
            .with_context(|| format!("cannot read {}", path.display()))?;
        symbols.extend(elf.symbols().filter_map(|symbol| symbol.name().ok().map(String::from)));
    }
    let runtime = unreached::remove(&fs::read_to_string(told(RUNTIME)?)?, &symbols);
    let served = !symbols.iter().any(|symbol| host_messages::runs_unlaunched(symbol));
    Ok(if served { host_messages::redirect(runtime) } else { runtime })
}

/// Holds the runtime's functions in `program` to [`REGISTER_LIMIT`].
///
/// Left alone, `ptxas` gives them over a hundred registers, and every thread of a kernel that can
/// reach one reserves as many. LLVM has no way to emit this directive.
fn limit_registers(program: &str) -> String {
    // clang 19 to 21 write an older PTX, all of which the newer one has.
    let program = pattern(r"(?m)^\.version ([67]\.\d|8\.[0-7])$").replace(program, ".version 8.8");
    let head = format!(r"(?:\.\w+ )*\.func [^;{{]*?\b(?:{LIMITED_NAMES})");
    let definition = pattern(&format!(r"(?m)^((?:{head}|{EXPORTED_ALLOCATOR})[^;{{]*)\{{"));
    definition.replace_all(&program, format!("$1.local_maxnreg {REGISTER_LIMIT}\n{{")).into_owned()
}

/// Points `program`'s calls at the entries that `runtime` has for clang `version`.
fn rename_entries(program: &str, runtime: &str, version: u32) -> String {
    let entry = pattern(r"\b__kmpc_\w+");
    let defined: HashSet<_> = entry.find_iter(runtime).map(|name| name.as_str()).collect();
    let renamed = entry.replace_all(program, |name: &Captures| {
        let mut versions =
            (version..=*clang::OLD.end()).map(|last| format!("{}__clang{last}", &name[0]));
        versions.find(|versioned| defined.contains(&**versioned)).unwrap_or(name[0].into())
    });
    renamed.into_owned()
}

#[test]
fn a_call_goes_to_the_entry_for_its_compiler() {
    let runtime = "__kmpc_a __kmpc_a__clang10 __kmpc_a__clang12 __kmpc_ab __kmpc_b__clang11";
    let program = "call __kmpc_a, __kmpc_ab, __kmpc_b;";
    assert_eq!(
        rename_entries(program, runtime, 8),
        "call __kmpc_a__clang10, __kmpc_ab, __kmpc_b__clang11;"
    );
    assert_eq!(
        rename_entries(program, runtime, 12),
        "call __kmpc_a__clang12, __kmpc_ab, __kmpc_b;"
    );
}

#[test]
fn only_the_runtimes_definitions_are_limited() {
    let functions =
        ".func _RN9warpstack1f()\n;\n.func user()\n{\n}\n.func (.param .b32 r) _RN9warpstack1f()\n";
    let program =
        |version, directive| format!(".version {version}\n{functions}{directive}{{\n}}\n");
    for (written, read) in [("8.5", "8.8"), ("8.8", "8.8"), ("9.0", "9.0")] {
        let limited = program(read, ".local_maxnreg 32\n");
        assert_eq!(limit_registers(&program(written, "")), limited);
    }
}
