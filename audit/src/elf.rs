//! The two facts that we need from a library's file.

use core::ffi::CStr;

use linux_raw_sys::elf::{DT_STRTAB, ELFCLASS, Elf_Ehdr, Elf_Phdr, PT_DYNAMIC, PT_LOAD, PT_TLS};

use crate::system::File;

const DT_SONAME: usize = 14;

pub struct Elf(File, Elf_Ehdr);

impl Elf {
    pub fn open(path: &CStr) -> Option<Self> {
        let file = File::open(path)?;
        // SAFETY: a header is made of integers.
        let header: Elf_Ehdr = unsafe { file.read(0) }?;
        header
            .e_ident
            .starts_with(&[0x7f, b'E', b'L', b'F', ELFCLASS])
            .then_some(Self(file, header))
    }

    /// The bytes that the library's thread-local variables may take, with their alignment.
    pub fn thread_storage(&self) -> usize {
        self.segments(PT_TLS).map(|segment| segment.p_memsz + segment.p_align).sum()
    }

    /// The start of the name that the library gives itself, which ends at the first zero.
    pub fn soname(&self) -> Option<[u8; 32]> {
        let dynamic = self.segments(PT_DYNAMIC).next()?;
        let value = |wanted| {
            let count = dynamic.p_filesz / size_of::<[usize; 2]>();
            // SAFETY: an entry is two integers.
            let mut entries = unsafe { self.table::<[usize; 2]>(dynamic.p_offset, count) };
            entries.find_map(|[tag, value]| (tag == wanted).then_some(value))
        };
        let address = value(DT_STRTAB)? + value(DT_SONAME)?;
        let segment = self.segments(PT_LOAD).filter(|load| load.p_vaddr <= address).last()?;
        // SAFETY: these are bytes.
        unsafe { self.0.read(address - segment.p_vaddr + segment.p_offset) }
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = Elf_Phdr> {
        // SAFETY: a segment's header is made of integers.
        let all = unsafe { self.table::<Elf_Phdr>(self.1.e_phoff, self.1.e_phnum.into()) };
        all.filter(move |segment| segment.p_type == kind)
    }

    /// # Safety
    /// Any bytes make a `T`.
    unsafe fn table<T>(&self, offset: usize, count: usize) -> impl Iterator<Item = T> {
        // SAFETY: passed on from the caller.
        (0..count).map_while(move |index| unsafe { self.0.read(offset + index * size_of::<T>()) })
    }
}
