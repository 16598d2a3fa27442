//! Handles. Those that are integers in C too pass untouched, and their arrays are never measured.

use std::ffi::c_int;
use std::marker::PhantomData;

use crate::{Abi, Args, Made, Pass, Raw, Sentinel, array};

macro_rules! kinds {
    ($($kind:ident $to_c:ident $to_fortran:ident;)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub enum Kind {
            $($kind),*
        }

        unsafe extern "C" {$(
            safe fn $to_c(handle: c_int) -> isize;
            safe fn $to_fortran(handle: isize) -> c_int;
        )*}

        /// Only for handles that are pointers.
        impl Kind {
            #[inline(always)]
            fn to_c(self, handle: c_int) -> isize {
                match self { $(Self::$kind => $to_c(handle)),* }
            }

            #[inline(always)]
            fn to_fortran(self, handle: isize) -> c_int {
                match self { $(Self::$kind => $to_fortran(handle)),* }
            }
        }
    };
}

kinds! {
    Comm PMPI_Comm_f2c PMPI_Comm_c2f;
    Datatype PMPI_Type_f2c PMPI_Type_c2f;
    Errhandler PMPI_Errhandler_f2c PMPI_Errhandler_c2f;
    File PMPI_File_f2c PMPI_File_c2f;
    Group PMPI_Group_f2c PMPI_Group_c2f;
    Info PMPI_Info_f2c PMPI_Info_c2f;
    Message PMPI_Message_f2c PMPI_Message_c2f;
    Op PMPI_Op_f2c PMPI_Op_c2f;
    Request PMPI_Request_f2c PMPI_Request_c2f;
    Session PMPI_Session_f2c PMPI_Session_c2f;
    Win PMPI_Win_f2c PMPI_Win_c2f;
}

unsafe extern "C" {
    safe fn PMPI_Comm_rank(comm: isize, rank: &mut c_int) -> c_int;
    safe fn PMPI_Comm_size(comm: isize, size: &mut c_int) -> c_int;
    safe fn PMPI_Comm_remote_size(comm: isize, size: &mut c_int) -> c_int;
    safe fn PMPI_Comm_test_inter(comm: isize, flag: &mut c_int) -> c_int;
    safe fn PMPI_Topo_test(comm: isize, topology: &mut c_int) -> c_int;
    safe fn PMPI_Cartdim_get(comm: isize, ndims: &mut c_int) -> c_int;
    safe fn PMPI_Graph_neighbors_count(comm: isize, rank: c_int, count: &mut c_int) -> c_int;
    safe fn PMPI_Dist_graph_neighbors_count(
        comm: isize,
        indegree: &mut c_int,
        outdegree: &mut c_int,
        weighted: &mut c_int,
    ) -> c_int;
}

fn ask(question: extern "C" fn(isize, &mut c_int) -> c_int, comm: isize) -> c_int {
    let mut answer = 0;
    question(comm, &mut answer);
    answer
}

/// Handles that the call may change.
pub struct Changing<A: Abi, Pointers: AsMut<[isize]>> {
    kind: Kind,
    in_fortran: Raw,
    in_c: Pointers,
    abi: PhantomData<A>,
}

impl<A: Abi, Pointers: AsMut<[isize]>> Pass for Changing<A, Pointers> {
    type C = Raw;

    #[inline(always)]
    fn pass(&mut self) -> Raw {
        if A::is_pointer(self.kind) {
            self.in_c.as_mut().as_mut_ptr().cast()
        } else {
            self.in_fortran
        }
    }
}

impl<A: Abi, Pointers: AsMut<[isize]>> Drop for Changing<A, Pointers> {
    #[inline(always)]
    fn drop(&mut self) {
        if A::is_pointer(self.kind) {
            for (index, &pointer) in self.in_c.as_mut().iter().enumerate() {
                // SAFETY: each was made from one of Fortran's.
                unsafe {
                    *self.in_fortran.cast::<c_int>().add(index) = self.kind.to_fortran(pointer)
                };
            }
        }
    }
}

impl<A: Abi> Args<A> {
    /// An `int` and a pointer are passed alike, as one word.
    #[inline(always)]
    pub unsafe fn handle(handle: Raw, kind: Kind) -> isize {
        // SAFETY: see `Args`.
        let handle = unsafe { Self::int(handle) };
        if A::is_pointer(kind) { kind.to_c(handle) } else { handle as isize }
    }

    #[inline(always)]
    pub unsafe fn handle_out(handle: Raw, kind: Kind) -> Changing<A, [isize; 1]> {
        // SAFETY: see `Args`.
        let in_c = [unsafe { Self::handle(handle, kind) }];
        Changing { kind, in_fortran: handle, in_c, abi: PhantomData }
    }

    #[inline(always)]
    unsafe fn pointers(handles: Raw, kind: Kind, count: impl FnOnce() -> c_int) -> Vec<isize> {
        if !A::is_pointer(kind) {
            return Vec::new();
        }
        // SAFETY: see `Args`.
        unsafe { array(handles, count()) }.iter().map(|&handle| kind.to_c(handle)).collect()
    }

    #[inline(always)]
    pub unsafe fn handles(handles: Raw, kind: Kind, count: impl FnOnce() -> c_int) -> Made<isize> {
        // SAFETY: see `Args`.
        let pointers = unsafe { Self::pointers(handles, kind, count) };
        if A::is_pointer(kind) { Made::Array(pointers) } else { Made::Not(handles) }
    }

    #[inline(always)]
    pub unsafe fn handles_out(
        handles: Raw,
        kind: Kind,
        count: impl FnOnce() -> c_int,
    ) -> Changing<A, Vec<isize>> {
        // SAFETY: see `Args`.
        let in_c = unsafe { Self::pointers(handles, kind, count) };
        Changing { kind, in_fortran: handles, in_c, abi: PhantomData }
    }

    /// `count` at the root, where an array matters, and none elsewhere.
    pub unsafe fn at_root(count: c_int, root: Raw, comm: Raw) -> c_int {
        // SAFETY: see `Args`.
        let (root, comm) = unsafe { (Self::int(root), Self::handle(comm, Kind::Comm)) };
        if ask(PMPI_Comm_rank, comm) == root { count } else { 0 }
    }

    /// How many blocks an all-to-all has in `buffer`.
    pub unsafe fn peers(buffer: Raw, comm: Raw) -> c_int {
        // SAFETY: see `Args`.
        let (buffer, comm) = unsafe { (A::address(buffer), Self::handle(comm, Kind::Comm)) };
        match ask(PMPI_Comm_test_inter, comm) {
            _ if A::is(Sentinel::InPlace, buffer) => 0,
            0 => ask(PMPI_Comm_size, comm),
            _ => ask(PMPI_Comm_remote_size, comm),
        }
    }

    /// How many neighbours this rank receives from, and how many it sends to.
    pub unsafe fn degrees(comm: Raw) -> (c_int, c_int) {
        // SAFETY: see `Args`.
        let comm = unsafe { Self::handle(comm, Kind::Comm) };
        let (topology, mut sources, mut destinations) = (ask(PMPI_Topo_test, comm), 0, 0);
        if topology == A::CART {
            sources = 2 * ask(PMPI_Cartdim_get, comm);
            destinations = sources;
        } else if topology == A::GRAPH {
            PMPI_Graph_neighbors_count(comm, ask(PMPI_Comm_rank, comm), &mut sources);
            destinations = sources;
        } else if topology > 0 {
            PMPI_Dist_graph_neighbors_count(comm, &mut sources, &mut destinations, &mut 0);
        }
        (sources, destinations)
    }
}
