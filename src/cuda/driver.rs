//! The few calls of the driver's interface that we use. All are in CUDA 12.0.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null;

use crate::error::{Class, Error, Result};
use crate::fail;

/// A context, stream, event, module or function. Addresses are plain numbers too.
pub type Handle = usize;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct IpcHandle(pub [u64; 8]);

/// One end of a [`Copy2d`].
#[derive(Default)]
#[repr(C)]
pub struct Plane {
    origin: [usize; 2],
    memory_type: c_uint,
    host: usize,
    address: usize,
    array: usize,
    pitch: usize,
}

impl Plane {
    pub fn new(address: usize, pitch: usize) -> Self {
        const UNIFIED: c_uint = 4;
        Self { memory_type: UNIFIED, address, pitch, ..Self::default() }
    }
}

#[repr(C)]
pub struct Copy2d {
    pub from: Plane,
    pub to: Plane,
    pub width: usize,
    pub height: usize,
}

const OUT_OF_MEMORY: c_int = 2;
const NOT_READY: c_int = 600;

macro_rules! calls {
    ($($method:ident = $symbol:ident($($argument:ident: $type:ty),*);)*) => {
        pub struct Driver {
            $($method: Option<unsafe extern "C" fn($($type),*) -> c_int>,)*
        }

        impl Driver {
            /// # Safety
            /// `library` is the driver, from `dlopen`, and stays loaded.
            pub unsafe fn new(library: *mut c_void) -> Self {
                // SAFETY: each symbol has that signature, or is null.
                unsafe {
                    Self {$(
                        $method: std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn($($type),*) -> c_int>>(
                            libc::dlsym(library, concat!(stringify!($symbol), "\0").as_ptr().cast()),
                        ),
                    )*}
                }
            }

            $(
                /// # Safety
                /// As the driver's manual says.
                pub unsafe fn $method(&self, $($argument: $type),*) -> Result {
                    let name = stringify!($symbol).trim_end_matches("_v2");
                    let Some(call) = self.$method else {
                        fail!(Other, "the CUDA driver has no {name}: it must support CUDA 12");
                    };
                    // SAFETY: passed on from the caller.
                    match unsafe { call($($argument),*) } {
                        0 => Ok(()),
                        code => Err(self.error(name, code)),
                    }
                }
            )*
        }
    };
}

calls! {
    describe_error = cuGetErrorString(code: c_int, text: *mut *const c_char);
    pointer_attributes = cuPointerGetAttributes(count: c_uint, names: *const c_int, values: *const *mut usize, address: usize);
    set_pointer_attribute = cuPointerSetAttribute(value: *const c_int, name: c_int, address: usize);
    device_attribute = cuDeviceGetAttribute(value: *mut c_int, name: c_int, device: c_int);
    device_uuid = cuDeviceGetUuid_v2(uuid: *mut [u64; 2], device: c_int);
    retain_primary_context = cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    release_primary_context = cuDevicePrimaryCtxRelease_v2(device: c_int);
    context_id = cuCtxGetId(context: Handle, id: *mut u64);
    current_device = cuCtxGetDevice(device: *mut c_int);
    push_context = cuCtxPushCurrent_v2(context: Handle);
    pop_context = cuCtxPopCurrent_v2(context: *mut Handle);
    create_stream = cuStreamCreateWithPriority(stream: *mut Handle, flags: c_uint, priority: c_int);
    stream_context = cuStreamGetCtx(stream: Handle, context: *mut Handle);
    stream_capture_status = cuStreamIsCapturing(stream: Handle, status: *mut c_int);
    synchronize_stream = cuStreamSynchronize(stream: Handle);
    query_stream = cuStreamQuery(stream: Handle);
    write_value = cuStreamWriteValue64_v2(stream: Handle, address: usize, value: u64, flags: c_uint);
    wait_for_value = cuStreamWaitValue64_v2(stream: Handle, address: usize, value: u64, flags: c_uint);
    launch_on_host = cuLaunchHostFunc(stream: Handle, function: unsafe extern "C" fn(usize), argument: usize);
    create_event = cuEventCreate(event: *mut Handle, flags: c_uint);
    record_event = cuEventRecord(event: Handle, stream: Handle);
    query_event = cuEventQuery(event: Handle);
    synchronize_event = cuEventSynchronize(event: Handle);
    destroy_event = cuEventDestroy_v2(event: Handle);
    allocate_pinned = cuMemHostAlloc(address: *mut usize, len: usize, flags: c_uint);
    free_pinned = cuMemFreeHost(address: usize);
    copy = cuMemcpyAsync(to: usize, from: usize, len: usize, stream: Handle);
    copy_2d = cuMemcpy2DAsync_v2(copy: *const Copy2d, stream: Handle);
    export_memory = cuIpcGetMemHandle(handle: *mut IpcHandle, address: usize);
    import_memory = cuIpcOpenMemHandle_v2(address: *mut usize, handle: IpcHandle, flags: c_uint);
    close_import = cuIpcCloseMemHandle(address: usize);
    load_module = cuModuleLoadData(module: *mut Handle, image: *const c_char);
    module_function = cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    launch = cuLaunchKernel(
        function: Handle, blocks: c_uint, blocks_y: c_uint, blocks_z: c_uint,
        threads: c_uint, threads_y: c_uint, threads_z: c_uint, shared_bytes: c_uint,
        stream: Handle, arguments: *const *const usize, extra: *const c_void
    );
}

impl Driver {
    /// # Safety
    /// It is a stream.
    pub unsafe fn is_idle(&self, stream: Handle) -> Result<bool> {
        // SAFETY: passed on from the caller.
        unsafe { self.is_ready(self.query_stream, Self::query_stream, stream) }
    }

    /// # Safety
    /// It is an event.
    pub unsafe fn has_happened(&self, event: Handle) -> Result<bool> {
        // SAFETY: passed on from the caller.
        unsafe { self.is_ready(self.query_event, Self::query_event, event) }
    }

    /// The `checked` form of a query would make an error of each no, so it only names faults.
    unsafe fn is_ready(
        &self,
        bare: Option<unsafe extern "C" fn(Handle) -> c_int>,
        checked: unsafe fn(&Self, Handle) -> Result,
        handle: Handle,
    ) -> Result<bool> {
        // SAFETY: passed on from the caller.
        unsafe {
            match bare.map(|query| query(handle)) {
                Some(0) => Ok(true),
                Some(NOT_READY) => Ok(false),
                _ => checked(self, handle).map(|()| true),
            }
        }
    }

    #[cold]
    fn error(&self, call: &str, code: c_int) -> Error {
        let mut text = null();
        // SAFETY: the driver gives a static string, if it knows the code.
        let text = unsafe {
            match call != "cuGetErrorString" && self.describe_error(code, &mut text).is_ok() {
                true => CStr::from_ptr(text).to_string_lossy(),
                false => "unknown".into(),
            }
        };
        let class = if code == OUT_OF_MEMORY { Class::NoMem } else { Class::Other };
        Error::new(class, format_args!("{call} gave CUDA error {code}: {text}"))
    }
}

/// The value that `call` stores.
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Result) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// Only for those who have seen memory or a stream that came from it.
pub fn driver() -> &'static Driver {
    super::presence::loaded().expect("the driver is loaded")
}

/// Runs `work` with `context` current, and leaves the thread with the one that it had.
pub fn within<T>(context: Handle, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the driver has given us the context.
    unsafe { driver().push_context(context)? };
    let outcome = work();
    // SAFETY: it is the one that we pushed.
    let popped = unsafe { driver().pop_context(&mut 0) };
    outcome.and_then(|value| popped.map(|()| value))
}

/// Host memory that every GPU reaches at the same address. A context must be current.
pub fn pinned(len: usize) -> Result<usize> {
    const PORTABLE_AND_MAPPED: c_uint = 3;
    // SAFETY: the driver only stores the address.
    output(|address| unsafe { driver().allocate_pinned(address, len, PORTABLE_AND_MAPPED) })
}

/// A context must be current.
pub fn event() -> Result<Handle> {
    const WITHOUT_TIMING: c_uint = 2;
    // SAFETY: the driver only stores the handle.
    output(|event| unsafe { driver().create_event(event, WITHOUT_TIMING) })
}
