//! Events. The library raises none, so no index, name or handle is one of theirs.

use super::{Answer, Fault, Place, give, initialized};

#[doc(alias = "MPI_T_source_get_num")]
pub fn t_event_get_num(count: Place) -> Answer {
    give(count, 0)
}

pub fn t_event_get_index() -> Answer {
    initialized().and(Err(Fault::InvalidName))
}

#[doc(alias("MPI_T_event_get_info", "MPI_T_event_handle_alloc"))]
#[doc(alias("MPI_T_source_get_info", "MPI_T_source_get_timestamp"))]
pub fn refuse_index() -> Answer {
    initialized().and(Err(Fault::InvalidIndex))
}

#[doc(alias("MPI_T_event_handle_free", "MPI_T_event_handle_get_info"))]
#[doc(alias("MPI_T_event_handle_set_info", "MPI_T_event_register_callback"))]
#[doc(alias("MPI_T_event_callback_get_info", "MPI_T_event_callback_set_info"))]
#[doc(alias("MPI_T_event_set_dropped_handler", "MPI_T_event_read", "MPI_T_event_copy"))]
#[doc(alias("MPI_T_event_get_source", "MPI_T_event_get_timestamp"))]
pub fn refuse_handle() -> Answer {
    initialized().and(Err(Fault::InvalidHandle))
}
