//! The GPUs that a command builds for, and the flags with which clang 19 to 23 link the runtime for them.

use crate::bitcode::{ARCHIVE, FAT_ARCHIVE, FAT_ARCHIVE_READERS, Vendor};
use crate::clang::Clang;
use crate::compile::{joined, local_architecture};
use crate::cuda::{self, OLDEST_GENERATION};
use crate::request::Request;
use crate::variant::Heap;
use crate::{link_passes, process, stand_in};
use anyhow::{Result, ensure};
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

/// GPUs of one make.
pub struct Gpus {
    vendor: Vendor,
    /// The GPUs and targets that the user named.
    names: Vec<String>,
    /// This machine's GPU, if the user named none.
    local: Option<String>,
}

impl Gpus {
    /// Those that `request` names, or else this machine's. The preprocessor can do without any.
    pub fn of(request: &Request) -> Result<Option<Self>> {
        let flags = ["--offload-arch=", "-fopenmp-targets="];
        let arguments = request.arguments.iter().filter_map(|argument| argument.to_str());
        let lists =
            arguments.filter_map(|text| flags.iter().find_map(|flag| text.strip_prefix(flag)));
        let names: Vec<_> = lists.flat_map(|list| list.split(',')).map(str::to_owned).collect();
        let is_amd = |name: &String| name.starts_with("gfx") || name.starts_with("amdgcn");
        let vendor = if names.iter().any(is_amd) { Vendor::Amd } else { Vendor::Nvidia };
        ensure!(
            vendor == Vendor::Nvidia || names.iter().all(is_amd),
            "a program is built for NVIDIA GPUs or for AMD GPUs, not for {}",
            names.join(" and ")
        );
        for name in &names {
            ensure!(
                cuda::generation(name).is_none_or(|generation| generation >= OLDEST_GENERATION),
                "warpstack needs sm_{OLDEST_GENERATION} or later, not {name}"
            );
        }
        // clang is left to report a response file that it cannot read.
        let named = !names.is_empty() || request.value_of("@").is_some();
        match (!named).then(local_architecture).transpose() {
            Err(_) if request.only_preprocesses() => Ok(None),
            local => Ok(Some(Self { vendor, names, local: local? })),
        }
    }

    /// Whether they are NVIDIA's.
    pub fn are_nvidia(&self) -> bool {
        self.vendor == Vendor::Nvidia
    }

    /// Tells `command`, which is `clang`, of the GPUs and of the runtime installed at `prefix`.
    pub fn add_flags(
        &self,
        command: &mut Command,
        clang: &Clang,
        prefix: &Path,
        request: &Request,
    ) -> Result<()> {
        match self.vendor {
            Vendor::Nvidia => add_cuda_tools(command, clang, prefix, request)?,
            Vendor::Amd => self.add_rocm_or_not(command, clang, request)?,
        }
        // Later versions leave a local static's guard out for NVIDIA's GPUs. clang 19 crashes on
        // it, and on AMD's a lane that waited for it could wait for its own wave.
        if clang.version == 19 || self.vendor == Vendor::Amd {
            command.args(["-Xarch_device", "-fno-threadsafe-statics"]);
        }
        command.args(self.local.iter().map(|gpu| format!("--offload-arch={gpu}")));
        let folder = self.vendor.readable_folder(&request.variant.libraries(prefix), clang)?;
        let per_unit = self.vendor.per_unit_library();
        let flag = format!("--{}-path=", per_unit.replace(".bc", "-bc"));
        command.arg(joined(&flag, folder.join(per_unit)));
        if request.optimises_at_link() {
            link_passes::defer(command);
        } else {
            link_passes::assume_recursion(command);
        }
        if !request.links() {
            return Ok(());
        }
        // clang asks for the archive by name, but not when it is told to use no vendor's library.
        if FAT_ARCHIVE_READERS.contains(&clang.version) {
            let name = &FAT_ARCHIVE["lib".len()..FAT_ARCHIVE.len() - ".a".len()];
            command.arg(joined("-L", &folder)).arg(format!("-l{name}"));
        } else {
            for_device_link(command, self.vendor, joined("-L", &folder));
            for_device_link(command, self.vendor, folder.join(ARCHIVE));
        }
        link_passes::add_flags(command, clang, self.vendor, prefix, request);
        Ok(())
    }

    /// Refuses what AMD GPUs cannot run, and does without ROCm's math where clang finds none.
    fn add_rocm_or_not(
        &self,
        command: &mut Command,
        clang: &Clang,
        request: &Request,
    ) -> Result<()> {
        ensure!(
            request.variant.heap != Heap::Vendor,
            "--warpstack-heap=vendor is NVIDIA's malloc, which AMD GPUs lack"
        );
        let narrow = self.names.iter().find(|name| name.starts_with("gfx1"));
        if let Some(gpu) = narrow.filter(|_| request.has_any(&["-mwavefrontsize64"])) {
            anyhow::bail!(
                "-mwavefrontsize64 cannot be used on {gpu}, whose shuffles span 32 lanes"
            );
        }
        let mut probe = Command::new(&clang.path);
        probe.args([
            "-###",
            "-xcl",
            "-c",
            "/dev/null",
            "--target=amdgcn-amd-amdhsa",
            "-mcpu=gfx900",
        ]);
        // A user who names a ROCm must hear what is wrong with it.
        if request.value_of("--rocm-").is_none() && process::output(&mut probe).is_err() {
            command.arg("-nogpulib");
        }
        Ok(())
    }
}

/// Without the target's name, clang 19 drops a `flag` that has an equals sign.
pub(crate) fn for_device_link(command: &mut Command, vendor: Vendor, flag: impl AsRef<OsStr>) {
    command.arg(format!("-Xoffload-linker-{}", vendor.triple())).arg(flag);
}

/// Gives the compiler the real CUDA tools, and the device link this program's stand-ins for them.
fn add_cuda_tools(
    command: &mut Command,
    clang: &Clang,
    prefix: &Path,
    request: &Request,
) -> Result<()> {
    let (cuda, stand_ins) = (request.cuda()?, prefix.join(stand_in::FOLDER));
    command.arg(joined("--cuda-path=", &cuda)).env(stand_in::CUDA, cuda);
    for_device_link(command, Vendor::Nvidia, joined("--cuda-path=", &stand_ins));
    if clang.version == 19 {
        // It assembles the linked kernels before it starts the device linker.
        for_device_link(command, Vendor::Nvidia, joined("-B", stand_ins.join("bin")));
    }
    Ok(())
}
