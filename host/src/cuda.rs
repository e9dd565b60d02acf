//! A [`Device`] on the CUDA driver, which is loaded only once a heap needs it.

use crate::{Device, lock};
use anyhow::{Context, Result, ensure};
use libloading::Library;
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use warpstack::heap::{Chore, Findings, Link};

/// A context, module, function or allocation of the driver's.
type Handle = usize;

// These are from `cuda.h`, as are the structures.
const POINTER_CONTEXT: u32 = 1;
const POINTER_ORDINAL: u32 = 9;
const HOST_PORTABLE_AND_MAPPED: u32 = 3;
const PINNED: u32 = 1;
const ON_DEVICE: u32 = 1;
const READ_WRITE: u32 = 3;
const UPKEEP_THREADS: u32 = 256;

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Location {
    kind: u32,
    ordinal: i32,
}

#[repr(C)]
#[derive(Default)]
struct AllocationProperties {
    kind: u32,
    export_kinds: u32,
    location: Location,
    unused: [usize; 2],
}

#[repr(C)]
struct Access {
    location: Location,
    protection: u32,
}

unsafe extern "C" {
    /// The PTX of the upkeep kernel, which `cargo xtask dist` adds to the library.
    static warpstack_upkeep_ptx: c_char;
}

/// Declares functions of the driver, as methods that turn its status into an error.
macro_rules! driver {
    ($($name:ident($($parameter:ident: $kind:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Driver {
            library: Library,
            $($name: unsafe extern "C" fn($($kind),*) -> u32,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Driver {
            fn load() -> Result<Self> {
                // SAFETY: the program has loaded this library already, and the types are its header's.
                unsafe {
                    let library = Library::new("libcuda.so.1")?;
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* library })
                }
            }

            $(unsafe fn $name(&self, $($parameter: $kind),*) -> Result<()> {
                // SAFETY: the caller keeps the function's contract.
                let status = unsafe { (self.$name)($($parameter),*) };
                ensure!(status == 0, "{} failed with {}", stringify!($name), self.name_of(status)?);
                Ok(())
            })*
        }
    };
}

driver! {
    cuPointerGetAttribute(value: *mut c_void, attribute: u32, address: usize);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: *mut Handle);
    cuCtxSynchronize();
    cuStreamSynchronize(stream: Handle);
    cuMemGetInfo_v2(free: &mut usize, total: &mut usize);
    cuMemAddressReserve(address: &mut usize, bytes: usize, align: usize, hint: usize, flags: u64);
    cuMemCreate(memory: &mut Handle, bytes: usize, properties: &AllocationProperties, flags: u64);
    cuMemMap(address: usize, bytes: usize, offset: usize, memory: Handle, flags: u64);
    cuMemSetAccess(address: usize, bytes: usize, access: &Access, count: usize);
    cuMemRelease(memory: Handle);
    cuMemUnmap(address: usize, bytes: usize);
    cuMemHostAlloc(address: &mut *mut u8, bytes: usize, flags: u32);
    cuMemcpyHtoD_v2(to: usize, from: *const Link, bytes: usize);
    cuModuleLoadData(module: &mut Handle, image: *const c_char);
    cuModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char);
    cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32,
        block_z: u32, shared_bytes: u32, stream: Handle, arguments: *const *const c_void,
        extra: *const c_void
    );
}

impl Driver {
    fn name_of(&self, status: u32) -> Result<String> {
        type GetName = unsafe extern "C" fn(u32, &mut *const c_char) -> u32;
        let mut name = null();
        // SAFETY: that is the function's type, and a name that it gives is a static string.
        unsafe {
            self.library.get::<GetName>(b"cuGetErrorName")?(status, &mut name);
            ensure!(!name.is_null(), "the driver failed with status {status}");
            Ok(CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }
}

/// The GPU that holds an image's link.
pub struct Cuda {
    driver: Driver,
    context: Handle,
    location: Location,
    /// The link's address.
    pub link: usize,
    /// The upkeep kernel, or 0 until it is first needed: the driver takes a while to compile it.
    upkeep: Mutex<Handle>,
    /// The memory behind each mapped address.
    mappings: Mutex<HashMap<usize, Handle>>,
}

impl Cuda {
    /// The GPU on which an image has its `link`.
    pub fn holding(link: usize) -> Result<Self> {
        let driver = Driver::load()?;
        let (mut context, mut ordinal) = (0, 0);
        // SAFETY: each variable has its attribute's type.
        unsafe {
            driver.cuPointerGetAttribute((&raw mut context).cast(), POINTER_CONTEXT, link)?;
            driver.cuPointerGetAttribute((&raw mut ordinal).cast(), POINTER_ORDINAL, link)?;
        }
        let location = Location { kind: ON_DEVICE, ordinal };
        Ok(Self {
            driver,
            context,
            location,
            link,
            upkeep: Mutex::default(),
            mappings: Mutex::default(),
        })
    }

    /// The GPU's number, as the driver counts.
    pub fn ordinal(&self) -> i32 {
        self.location.ordinal
    }

    /// Runs `work` in the GPU's context, and leaves the calling thread's as it was.
    fn within<T>(&self, work: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        // SAFETY: the driver gave out the context.
        unsafe { self.driver.cuCtxPushCurrent_v2(self.context)? };
        let outcome = work(&self.driver);
        // SAFETY: undoes that push.
        unsafe { self.driver.cuCtxPopCurrent_v2(&mut 0)? };
        outcome
    }
}

// SAFETY: each method is the driver's call of that meaning.
unsafe impl Device for Cuda {
    fn memory(&self) -> Result<(usize, usize)> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it only writes those two.
        self.within(|driver| unsafe { driver.cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok((free, total))
    }

    fn reserve(&self, bytes: usize) -> Result<usize> {
        let mut address = 0;
        // SAFETY: the driver picks the addresses.
        self.within(|driver| unsafe {
            driver.cuMemAddressReserve(&mut address, bytes, 2 << 20, 0, 0)
        })?;
        Ok(address)
    }

    // These three calls are known not to wait for a thread that is in a copy to the host, and so
    // for the kernel. `cuMemAlloc` does.
    fn map(&self, address: usize, bytes: usize) -> Result<()> {
        let Self { location, .. } = *self;
        let properties = AllocationProperties { kind: PINNED, location, ..Default::default() };
        // SAFETY: the driver refuses addresses that are not reserved, or are mapped already.
        self.within(|driver| unsafe {
            let mut memory = 0;
            driver.cuMemCreate(&mut memory, bytes, &properties, 0)?;
            let access = Access { location, protection: READ_WRITE };
            let mapped = driver.cuMemMap(address, bytes, 0, memory, 0).and_then(|()| {
                let opened = driver.cuMemSetAccess(address, bytes, &access, 1);
                opened.inspect_err(|_| _ = driver.cuMemUnmap(address, bytes))
            });
            mapped.inspect_err(|_| _ = driver.cuMemRelease(memory))?;
            lock(&self.mappings).insert(address, memory);
            Ok(())
        })
    }

    fn unmap(&self, address: usize, bytes: usize) -> Result<()> {
        let memory = lock(&self.mappings).remove(&address).context("nothing is mapped there")?;
        // SAFETY: `map` made both.
        self.within(|driver| unsafe {
            driver.cuMemUnmap(address, bytes)?;
            driver.cuMemRelease(memory)
        })
    }

    fn share(&self, bytes: usize) -> Result<*mut u8> {
        let mut address = null_mut();
        // SAFETY: allocates. With unified addressing the GPU uses the same address.
        self.within(|driver| unsafe {
            driver.cuMemHostAlloc(&mut address, bytes, HOST_PORTABLE_AND_MAPPED)
        })?;
        Ok(address)
    }

    fn write_link(&self, link: &Link) -> Result<()> {
        // SAFETY: both are links. The copy may return before it has arrived.
        self.within(|driver| unsafe {
            driver.cuMemcpyHtoD_v2(self.link, link, size_of::<Link>())?;
            driver.cuStreamSynchronize(0)
        })
    }

    fn synchronize(&self) -> Result<()> {
        // SAFETY: only waits.
        self.within(|driver| unsafe { driver.cuCtxSynchronize() })
    }

    unsafe fn upkeep(&self, chore: Chore, findings: *mut Findings) -> Result<()> {
        let mut kernel = lock(&self.upkeep);
        let arguments: [*const c_void; 3] = [
            (&raw const self.link).cast(),
            (&raw const chore).cast(),
            (&raw const findings).cast(),
        ];
        // SAFETY: the PTX ends in a zero byte, and those are the arguments of its kernel.
        let run = |driver: &Driver| unsafe {
            if *kernel == 0 {
                let mut module = 0;
                driver.cuModuleLoadData(&mut module, &raw const warpstack_upkeep_ptx)?;
                driver.cuModuleGetFunction(&mut kernel, module, c"warpstack_upkeep".as_ptr())?;
            }
            driver.cuLaunchKernel(
                *kernel,
                1,
                1,
                1,
                UPKEEP_THREADS,
                1,
                1,
                0,
                0,
                arguments.as_ptr(),
                null(),
            )?;
            driver.cuStreamSynchronize(0)
        };
        self.within(run).context("cannot run the upkeep kernel")
    }
}
