//! The two facts that we need from a library's file.

use core::ffi::{CStr, c_int};
use core::mem::MaybeUninit;

use libc::{Elf64_Ehdr, Elf64_Phdr};

const DT_STRTAB: u64 = 5;
const DT_SONAME: u64 = 14;

pub struct Elf(c_int);

impl Elf {
    pub fn open(path: &CStr) -> Option<Self> {
        // SAFETY: the path is a string.
        let descriptor = unsafe { libc::open(path.as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC) };
        (descriptor >= 0).then(|| Self(descriptor))
    }

    /// The bytes that the library's thread-local variables may take, with their alignment.
    pub fn thread_storage(&self) -> u64 {
        self.segments(libc::PT_TLS).map(|segment| segment.p_memsz + segment.p_align).sum()
    }

    /// The start of the name that the library gives itself, which ends at the first zero.
    pub fn soname(&self) -> Option<[u8; 32]> {
        let dynamic = self.segments(libc::PT_DYNAMIC).next()?;
        let value = |wanted| {
            let places = (dynamic.p_offset..).step_by(16).take(dynamic.p_filesz as usize / 16);
            let mut entries = places.map_while(|place| self.read::<[u64; 2]>(place));
            entries.find_map(|[tag, value]| (tag == wanted).then_some(value))
        };
        let address = value(DT_STRTAB)? + value(DT_SONAME)?;
        let segment = self.segments(libc::PT_LOAD).filter(|load| load.p_vaddr <= address).last()?;
        self.read(address - segment.p_vaddr + segment.p_offset)
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = Elf64_Phdr> {
        let header = self.read::<Elf64_Ehdr>(0).filter(|it| it.e_ident.starts_with(b"\x7fELF\x02"));
        let (first, count) = header.map_or((0, 0), |header| (header.e_phoff, header.e_phnum));
        let places = (first..).step_by(size_of::<Elf64_Phdr>()).take(count.into());
        places.map_while(|place| self.read::<Elf64_Phdr>(place)).filter(move |it| it.p_type == kind)
    }

    /// `T` must be made of integers.
    fn read<T>(&self, offset: u64) -> Option<T> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: there is room for a `T`, which any bytes make once all are read.
        unsafe {
            let read = libc::pread(self.0, value.as_mut_ptr().cast(), size_of::<T>(), offset as _);
            (read as usize == size_of::<T>()).then(|| value.assume_init())
        }
    }
}

impl Drop for Elf {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { libc::close(self.0) };
    }
}
