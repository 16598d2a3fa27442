//! The datatype, packing and operation calls, through the C interface.

mod common;

use common::Run;

macro_rules! checks {
    ($($check:ident)*) => {$(
        #[test]
        fn $check() {
            common::job("datatypes", 1).arg(stringify!($check)).run().succeeds().prints("passed");
        }
    )*};
}

checks!(decoding refusals external32 elements matching operations);
