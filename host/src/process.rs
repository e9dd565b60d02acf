//! The services of this process: their start, their end, and the header's entries.

use crate::cuda::Cuda;
use crate::{Service, Settings, lock, report};
use anyhow::Result;
use bytesize::ByteSize;
use std::ffi::c_void;
use std::sync::{LazyLock, Mutex, OnceLock};
use warpstack::heap::EMBEDDED_BYTES;

pub type Served = &'static Service<Cuda>;

/// Their first use ends the program if one is bad.
pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    Settings::read(std::env::var_os).unwrap_or_else(|error| {
        eprintln!("warpstack: error: {error}");
        std::process::exit(1)
    })
});
static SERVICES: Mutex<Vec<Served>> = Mutex::new(Vec::new());
/// The process that has the services' threads. A child of `fork` has none.
static OWNER: OnceLock<u32> = OnceLock::new();

fn services() -> Vec<Served> {
    if OWNER.get() != Some(&std::process::id()) {
        return Vec::new();
    }
    lock(&SERVICES).clone()
}

/// Tells the user of a failure that the program can outlive.
pub fn warn<T>(outcome: Result<T>, consequence: &str) -> Option<T> {
    outcome.inspect_err(|error| eprintln!("warpstack: warning: {consequence}: {error:#}")).ok()
}

/// The service of the heap whose link is at `link` on a GPU. It is started if there is none.
pub fn serve(link: usize) -> Option<Served> {
    let consequence = format!("the heap cannot grow beyond {}", ByteSize(EMBEDDED_BYTES as u64));
    warn(serve_with(link, *SETTINGS), &consequence)
}

/// Such a service for a heap that cannot grow, whose kernels may still have a message to print.
pub fn serve_messages(link: usize) -> Option<Served> {
    let settings = Settings { limit: Some(EMBEDDED_BYTES), ..*SETTINGS };
    warn(serve_with(link, settings), "a kernel that fails cannot say why")
}

fn serve_with(link: usize, settings: Settings) -> Result<Served> {
    let mut services = lock(&SERVICES);
    if let Some(service) = services.iter().find(|service| service.device().link == link) {
        return Ok(service);
    }
    let service = Service::start(Cuda::holding(link)?, settings)?;
    services.push(service);
    OWNER.get_or_init(|| {
        stay_loaded();
        // SAFETY: registers a function. The driver has registered its own, which so runs later.
        unsafe { libc::atexit(finish) };
        std::process::id()
    });
    Ok(service)
}

/// Keeps `dlclose` from unloading the code that the threads run. The image stays on the GPU anyway.
fn stay_loaded() {
    // SAFETY: all zeros is a valid `Dl_info`, and the name that `dladdr` gives is a C string.
    unsafe {
        let mut this: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(finish as *const c_void, &mut this) != 0 {
            libc::dlopen(this.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
    }
}

extern "C" fn finish() {
    for service in services() {
        let gpu = service.device().ordinal();
        match SETTINGS.stats.then(|| warn(service.stats(), "there are no figures")).flatten() {
            Some(Some(stats)) => eprintln!("{}", report::describe(gpu, &stats)),
            Some(None) => eprintln!("warpstack: the heap on GPU {gpu} was not used, or still is"),
            None => {}
        }
        service.stop();
    }
}

/// What a failed trim means for the user.
pub const NOT_TRIMMED: &str = "the heap keeps its free memory";

#[unsafe(no_mangle)]
extern "C" fn warpstack_serve(link: *mut c_void) -> i32 {
    serve(link as usize).is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn warpstack_release() {
    services().into_iter().for_each(|service| _ = warn(service.trim(), NOT_TRIMMED));
}
