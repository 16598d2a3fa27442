//! Cohort behind MPICH's binary interface.
