//! Reduction operations, applied to packed bytes.

mod converted;
mod kernel;
mod number;
mod ptx;
mod select;
#[cfg(test)]
mod tests;
mod user;
mod wide;

use std::sync::{Arc, LazyLock, OnceLock};

use crate::cuda;
use crate::datatype::{Buffer, Datatype, Kind, PREDEFINED_NAMES, Packed};
use crate::error::{Error, Result};
use crate::handle::Id;
use crate::sync::Shared;
use converted::ConvertingKernel;
pub use kernel::Kernel;
pub use ptx::GpuReducer;
use user::UserReducer;

/// An operand that must change layout does so in pieces of about this size, or of one item.
const STAGED_BYTES: usize = 8192;

macro_rules! builtins {
    ($($variant:ident $name:ident)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Builtin { $($variant),* }

        const BUILTINS: &[Builtin] = &[$(Builtin::$variant),*];
        pub const BUILTIN_NAMES: &[&str] = &[$(stringify!($name)),*];
    };
}

builtins! {
    Max MPI_MAX
    Min MPI_MIN
    Sum MPI_SUM
    Prod MPI_PROD
    Land MPI_LAND
    Band MPI_BAND
    Lor MPI_LOR
    Bor MPI_BOR
    Lxor MPI_LXOR
    Bxor MPI_BXOR
    Minloc MPI_MINLOC
    Maxloc MPI_MAXLOC
    Replace MPI_REPLACE
    NoOp MPI_NO_OP
}

/// Takes `in`, `inout`, a count that fits an `int`, and the datatype's handle.
pub type UserFunction = Box<dyn Fn(*const u8, *mut u8, usize, Id) + Send + Sync>;

pub enum Op {
    Builtin(Builtin),
    /// `call` reads `proxy`: the address of a language library's function to call through.
    User {
        commutative: bool,
        call: UserFunction,
        proxy: Arc<OnceLock<usize>>,
    },
}

impl Op {
    /// The operation that [`BUILTIN_NAMES`] has at `index`.
    pub fn builtin(index: usize) -> &'static Shared<Self> {
        static OPS: LazyLock<[Shared<Op>; BUILTINS.len()]> = LazyLock::new(|| {
            std::array::from_fn(|index| Shared::immortal(Op::Builtin(BUILTINS[index])))
        });
        &OPS[index]
    }

    pub fn is_commutative(&self) -> bool {
        match self {
            Self::Builtin(builtin) => !builtin.is_for_windows_only(),
            Self::User { commutative, .. } => *commutative,
        }
    }
}

impl Builtin {
    pub fn is_for_windows_only(self) -> bool {
        matches!(self, Self::Replace | Self::NoOp)
    }

    /// Also gives the packed bytes that cannot be split.
    #[inline(always)]
    pub fn kernel_for(self, datatype: &Datatype) -> Result<(Kernel, usize)> {
        let kernel = match datatype.kind() {
            Some(kind) => select::kernel(self, kind),
            None if datatype.size() == 0 => select::kernel(Self::NoOp, Kind::Byte),
            None => select::choice(self),
        };
        let kernel = kernel.ok_or_else(|| undefined(self, datatype))?;
        Ok((kernel, datatype.kind().map_or(1, Kind::size)))
    }
}

/// An operation on one datatype.
#[derive(Clone)]
pub struct Reducer(Method);

#[derive(Clone)]
enum Method {
    Builtin { builtin: Builtin, unit: u8, kernel: Kernel },
    Converting { builtin: Builtin, unit: u8, kernel: ConvertingKernel },
    User(UserReducer),
}

impl Reducer {
    /// `handle` is what a user's function is told the datatype is.
    #[inline]
    pub fn new(op: &Shared<Op>, datatype: &Shared<Datatype>, handle: Id) -> Result<Self> {
        if let Op::Builtin(builtin) = **op
            && builtin.is_for_windows_only()
        {
            crate::fail!(Op, "{} is only for one-sided calls", BUILTIN_NAMES[builtin as usize]);
        }
        Self::for_window(op, datatype, handle)
    }

    /// As [`Self::new`], for a predefined operation on a predefined datatype.
    #[inline(always)]
    pub fn predefined(op: &Op, datatype: &Datatype) -> Option<Self> {
        let (&Op::Builtin(builtin), kind) = (op, datatype.kind()?) else { return None };
        let kernel = select::kernel(builtin, kind).filter(|_| !builtin.is_for_windows_only())?;
        Some(Self(Method::Builtin { builtin, unit: kind.size() as u8, kernel }))
    }

    /// Also takes `MPI_REPLACE` and `MPI_NO_OP`.
    #[inline]
    pub fn for_window(op: &Shared<Op>, datatype: &Shared<Datatype>, handle: Id) -> Result<Self> {
        let Op::Builtin(builtin) = **op else {
            return Ok(Self(Method::User(UserReducer::new(op, datatype, handle)?)));
        };
        let (kernel, unit) = builtin.kernel_for(datatype)?;
        let unit = unit as u8;
        Ok(Self(match ConvertingKernel::new(builtin, datatype) {
            None => Method::Builtin { builtin, unit, kernel },
            Some(kernel) => Method::Converting { builtin, unit, kernel },
        }))
    }

    /// The packed bytes that cannot be split; at least 1.
    #[inline]
    pub fn unit(&self) -> usize {
        match &self.0 {
            Method::Builtin { unit, .. } | Method::Converting { unit, .. } => usize::from(*unit),
            Method::User(user) => (user.batch * user.datatype.size()).max(1),
        }
    }

    /// Lets a user's function see `count` items in one call.
    pub fn keep_together(&mut self, count: usize) {
        if let Method::User(user) = &mut self.0 {
            user.batch = count.max(1);
        }
    }

    /// Under 16, and the same on all ranks that name the same operation.
    #[inline]
    pub fn code(&self) -> u8 {
        match self.0 {
            Method::Builtin { builtin, .. } | Method::Converting { builtin, .. } => builtin as u8,
            Method::User(_) => BUILTINS.len() as u8,
        }
    }

    pub fn is_commutative(&self) -> bool {
        match &self.0 {
            Method::Builtin { builtin, .. } | Method::Converting { builtin, .. } => {
                !builtin.is_for_windows_only()
            }
            Method::User(user) => user.op.is_commutative(),
        }
    }

    /// `out = left op right`, on packed data of any alignment. `left` comes from lower ranks.
    ///
    /// # Safety
    /// All three hold `bytes`, a multiple of [`Self::unit`]. `out` is writable, and is either
    /// equal to an input or apart from it.
    #[inline]
    pub unsafe fn combine(&self, left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.0 {
                Method::Builtin { kernel, .. } => kernel(left, right, out, bytes),
                Method::Converting { kernel, .. } => kernel.combine([left, right], out, bytes),
                Method::User(user) => user.combine(left, right, out, bytes),
            }
        }
    }

    /// `inout = input op inout`. Both hold the same count of this reducer's datatype.
    pub fn accumulate(&self, input: &Buffer, inout: &Buffer) {
        assert_eq!(input.len(), inout.len());
        match (&self.0, input.contiguous().zip(inout.contiguous())) {
            _ if inout.is_empty() => {}
            (_, None) if input.gpu().or(inout.gpu()).is_some() => {
                self.accumulate_with_gpu(input, inout)
            }
            (Method::User(user), _) => user.accumulate(input, inout),
            // SAFETY: contiguous buffers are their own packed streams.
            (_, Some((left, right))) => unsafe { self.combine(left, right, right, inout.len()) },
            (_, None) => self.accumulate_staged(input, inout),
        }
    }

    #[cold]
    fn accumulate_with_gpu(&self, input: &Buffer, inout: &Buffer) {
        if let Some(((gpu, left), (other, right))) = input.device_run().zip(inout.device_run())
            && let Some(kernel) = self.on_gpu(inout.datatype())
            && gpu == other
            && (left | right).is_multiple_of(kernel.alignment())
        {
            // SAFETY: both runs are that long.
            return cuda::defer(unsafe { kernel.fold(gpu, &[left, right], &[right], inout.len()) });
        }
        let (left, right) = (Packed::reading(input), Packed::reading(inout));
        // SAFETY: contiguous bytes are their own packed streams.
        unsafe { self.combine(left.at(0), right.at(0), right.at(0), right.len) };
        right.deliver(inout);
    }

    #[inline(never)]
    fn accumulate_staged(&self, input: &Buffer, inout: &Buffer) {
        let (mut left, mut right) = ([0; STAGED_BYTES], [0; STAGED_BYTES]);
        let piece = STAGED_BYTES / self.unit() * self.unit();
        for offset in (0..inout.len()).step_by(piece) {
            let len = piece.min(inout.len() - offset);
            input.pack(offset, &mut left[..len]);
            inout.pack(offset, &mut right[..len]);
            let out = right.as_mut_ptr();
            // SAFETY: both arrays hold `len` bytes of whole units.
            unsafe { self.combine(left.as_ptr(), out, out, len) };
            inout.unpack(offset, &right[..len]);
        }
    }
}

#[cold]
fn undefined(builtin: Builtin, datatype: &Datatype) -> Error {
    let name = match datatype.predefined_index() {
        Some(index) => PREDEFINED_NAMES[index],
        None if datatype.kind().is_some() => "the elements of this datatype",
        None => "a datatype that mixes basic types",
    };
    crate::error!(Op, "{} is not defined on {name}", BUILTIN_NAMES[builtin as usize])
}
