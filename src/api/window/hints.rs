//! A window's info keys. Most are promises that Cohort has no use for, and only reports back.

use crate::api::info::Hints;
use crate::info::Info;

const NONCONTIGUOUS: &str = "alloc_shared_noncontig";

type Validity = fn(&str) -> bool;

/// Each key that a program may change, its default, and the values that it takes.
const CHANGEABLE: [(&str, &str, Validity); 6] = [
    ("no_locks", "false", is_flag),
    ("accumulate_ordering", "rar,raw,war,waw", is_ordering),
    ("accumulate_ops", "same_op_no_op", |value| matches!(value, "same_op" | "same_op_no_op")),
    ("mpi_accumulate_granularity", "0", |value| value.parse::<usize>().is_ok()),
    ("same_size", "false", is_flag),
    ("same_disp_unit", "false", is_flag),
];

fn is_flag(value: &str) -> bool {
    value.parse::<bool>().is_ok()
}

fn is_ordering(value: &str) -> bool {
    value == "none"
        || value.split(',').all(|one| matches!(one.trim(), "rar" | "raw" | "war" | "waw"))
}

pub(super) fn may_stand_apart(info: Hints) -> bool {
    info.and_then(|info| info.hint(NONCONTIGUOUS)).is_some_and(|value| value == "true")
}

pub(super) fn initial(info: Hints) -> Info {
    let hints = Info::default();
    CHANGEABLE.iter().for_each(|&(key, default, _)| hints.set(key, default));
    hints.set(NONCONTIGUOUS, may_stand_apart(info).to_string());
    update(&hints, info);
    hints
}

/// Like any hint, one that is not understood is ignored.
pub(super) fn update(hints: &Info, info: Hints) {
    for (key, _, is_valid) in CHANGEABLE {
        if let Some(value) = info.and_then(|info| info.hint(key)).filter(|value| is_valid(value)) {
            hints.set(key, value);
        }
    }
}
