//! Defining a shim, and giving it all of its names.

/// Defines a function and exports it under each name. All of them have one address.
///
/// A name may use the variables of the assembler's loops, as in `for kind in "comm, win";`.
#[macro_export]
macro_rules! export {
    ($(for $variable:ident in $values:expr;)* [$($name:expr),* $(,)?] fn $($definition:tt)*) => {
        // In a module of their own, the function and its names are compiled into one object.
        const _: () = {
            mod export {
                #[allow(unused_imports)]
                use super::*;

                unsafe extern "C" fn function $($definition)*

                std::arch::global_asm!(
                    $(concat!(".irp ", stringify!($variable), ", ", $values),)*
                    $(concat!(".globl ", $name, "\n.set ", $name, ", {0}"),)*
                    $(concat!(".endr /* ", stringify!($variable), " */"),)*
                    sym function
                );
            }
        };
    };
}

/// Adds the names that Fortran compilers give `MPI_NAME` and `PMPI_NAME`, and calls `$then`.
#[macro_export]
macro_rules! spelled {
    ($lower:ident $upper:ident $then:ident [$($other:expr),*] $($rest:tt)*) => {
        $crate::$then! {
            [
                concat!(stringify!($lower), "_"),
                concat!(stringify!($lower), "__"),
                stringify!($lower),
                stringify!($upper),
                concat!("p", stringify!($lower), "_"),
                concat!("p", stringify!($lower), "__"),
                concat!("p", stringify!($lower)),
                concat!("P", stringify!($upper)),
                $($other),*
            ]
            $($rest)*
        }
    };
}

/// Exports a row of the table, as a call of the C function `$c`.
///
/// The row has any leading arguments that only C has, each Fortran argument inside its adapter,
/// the hidden lengths of the strings, and the result of a function. `mpi_f08` may omit `ierror`.
#[macro_export]
macro_rules! shim {
    ([$($name:expr),* $(,)?] $abi:ty, $c:ident $($lead:literal)*
        ($($adapter:ident($argument:ident $(, $more:expr)*)),*) [$($length:ident)*]) => {
        $crate::export! {
            [$($name),*]
            fn($($argument: $crate::Raw,)* ierror: *mut std::ffi::c_int, $($length: u32),*) {
                let code = $crate::call!($abi, $c $($lead)* ($($adapter($argument $(, $more)*)),*));
                // SAFETY: the caller follows the standard.
                if let Some(ierror) = unsafe { ierror.as_mut() } {
                    *ierror = code;
                }
            }
        }
    };
    ([$($name:expr),* $(,)?] $abi:ty, $c:ident
        ($($adapter:ident($argument:ident $(, $more:expr)*)),*) -> $result:ty) => {
        $crate::export! {
            [$($name),*]
            fn($($argument: $crate::Raw),*) -> $result {
                $crate::call!($abi, $c ($($adapter($argument $(, $more)*)),*))
            }
        }
    };
}

/// The C function's type follows from the adapters, which the generator chose by its prototype.
#[macro_export]
macro_rules! call {
    ($abi:ty, $c:ident $($lead:literal)* ($($adapter:ident($argument:ident $(, $more:expr)*)),*)) => {{
        #[allow(unused_imports)]
        use $crate::{Kind::*, Pass};
        #[allow(dead_code)]
        type A = $crate::Args<$abi>;
        unsafe extern "C" {
            fn $c();
        }
        // SAFETY: the caller follows the standard.
        unsafe {
            let c: unsafe extern "C" fn($($crate::any!($lead),)* $($crate::any!($argument)),*) -> _ =
                std::mem::transmute($c as unsafe extern "C" fn());
            c($($lead,)* $(A::$adapter($argument $(, $more)*).pass()),*)
        }
    }};
}

#[macro_export]
macro_rules! any {
    ($_argument:tt) => {
        _
    };
}
