//! Turns libomptarget's one call of a kernel into a launch on the simulator.

use crate::host::Request;
use crate::settings::{SETTINGS, Settings};
use crate::shape::{self, COMPILED_WARP_WIDTH, Environment};
use crate::{fail, locate};
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use warpstack::gpu::cpu::Extents;
use warpstack::gpu::{self, MAX_BLOCK_THREADS};
use warpstack_sim::{Kernel, Launch};

/// The blocks that run at once, unless there are more cores.
const RESIDENT_BLOCKS: u32 = 4;
/// Each lane's stack takes two mappings, of the 65,530 that Linux allows a process by default.
const MOST_LANES: u32 = 16_384;

/// libomptarget writes this when it loads the image.
#[unsafe(no_mangle)]
static __omp_rtl_device_environment: [AtomicU64; 6] = [const { AtomicU64::new(0) }; 6];

type Variables = Vec<*mut [u8]>;

/// What `warpstack cc` generates for each kernel.
#[repr(C)]
struct Description {
    name: *const c_char,
    /// Calls the kernel with the arguments in an array.
    enter: unsafe extern "C" fn(*const u64),
    environment: Option<&'static Environment>,
    /// Calls `add_shared_variable` with the calling thread's copy of each.
    list_shared_variables: extern "C" fn(&mut Variables),
}

struct Call<'a> {
    kernel: &'a Description,
    arguments: *const u64,
    extents: Extents,
    dynamic_shared_bytes: usize,
}

// SAFETY: what its pointers lead to is only read, and outlives the launch.
unsafe impl Sync for Call<'_> {}

// SAFETY: the shared variables are thread-local.
unsafe impl Kernel for Call<'_> {
    fn run_thread(&self) {
        // SAFETY: they are this kernel's arguments.
        unsafe { (self.kernel.enter)(self.arguments) }
    }

    fn shared_variables(&self) -> Variables {
        let mut variables = Vec::new();
        (self.kernel.list_shared_variables)(&mut variables);
        variables
    }

    fn dynamic_shared_bytes(&self) -> usize {
        self.dynamic_shared_bytes
    }

    fn extents(&self) -> Option<Extents> {
        Some(self.extents)
    }

    fn device_environment(&self) -> Option<*const u64> {
        Some(__omp_rtl_device_environment.as_ptr().cast())
    }

    fn locate(&self) -> Option<String> {
        locate::caller()
    }
}

impl Call<'_> {
    fn run(&self) -> Result<(), String> {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        let Settings { seed, warp_width, scheduling, cores, .. } = *SETTINGS;
        let Extents { block, grid } = self.extents;
        let product = |sizes: [u32; 3]| sizes.into_iter().try_fold(1, u32::checked_mul);
        let threads = product(block).filter(|&threads| threads as usize <= MAX_BLOCK_THREADS);
        let threads =
            threads.ok_or(format!("a block of {block:?} threads has over {MAX_BLOCK_THREADS}"))?;
        let blocks = product(grid).ok_or(format!("a grid of {grid:?} blocks is too large"))?;
        let cores = cores.min(MOST_LANES / threads);
        let launch = Launch {
            blocks,
            threads,
            resident_blocks: RESIDENT_BLOCKS.min(blocks).div_ceil(cores),
            warp_width,
            scheduling,
            // Each launch has an interleaving of its own, unlike any of a nearby seed.
            seed: seed.wrapping_add(LAUNCHES.fetch_add(1, Relaxed) << 32),
        };
        launch.run_on_cores(cores, self).map_err(|failure| failure.to_string())
    }
}

kernel_entries! { "";
    fn launch(kernel: &Description, arguments: *const u64, request: &Request) {
        let extents = shape::extents(request, kernel.environment, SETTINGS.warp_width);
        let dynamic_shared_bytes = request.dynamic_shared_bytes as usize;
        if let Err(cause) = (Call { kernel, arguments, extents, dynamic_shared_bytes }).run() {
            // SAFETY: the description holds a C string.
            let name = unsafe { CStr::from_ptr(kernel.name) }.to_string_lossy();
            fail(format_args!("{}\nin kernel {name}, with {}", cause.trim_end(), *SETTINGS));
        }
    }

    fn add_shared_variable(variables: &mut Variables, start: *mut u8, bytes: usize) {
        variables.push(std::ptr::slice_from_raw_parts_mut(start, bytes));
    }

    // A reduction's step across warps has the compiled width built in. It acts on each warp's first
    // lane and on the block's first few threads, and this number picks the same ones at any width.
    fn thread_in_narrow_warps() -> u32 {
        let warp = gpu::warp_of(gpu::thread_index());
        warp * COMPILED_WARP_WIDTH + gpu::lane().min(COMPILED_WARP_WIDTH - 1)
    }

    fn trap() {
        gpu::stop("the kernel executed a trap", [0; 3]);
    }
}
