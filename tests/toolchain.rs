//! The prefix, the compiler wrappers, and the build systems that look for them.

mod common;

use common::{Run, make, prefix};

#[test]
fn the_demo_runs() {
    prefix();
    make().arg("demo").run().succeeds().prints("4 ranks say that pi is 3.14159265");
}
