//! Creating a communicator from a launcher's environment, or from a host program's.

use std::ffi::c_int;

use super::handle::Communicator;
use super::launch::{Launch, create_shared_job_error};
#[cfg(feature = "mpi")]
use super::mpi;
use crate::error::Result;

impl Communicator {
    /// Joins the job in which this process was launched. Without a launcher, MPI is not started,
    /// which saves 0.3 s.
    pub fn from_launcher() -> Result<Self> {
        match Launch::detect() {
            None => Ok(Self::single_rank()),
            Some(Launch {
                program_count: Some(2..),
                ..
            }) => Err(create_shared_job_error()),
            #[cfg(feature = "mpi")]
            Some(launch) => mpi::initialize(&launch),
            #[cfg(not(feature = "mpi"))]
            Some(Launch {
                rank_count: Some(1),
                ..
            }) => Ok(Self::single_rank()),
            #[cfg(not(feature = "mpi"))]
            Some(_) => Err(crate::usage!(
                "this kohort was built without MPI, and cannot run as several ranks"
            )),
        }
    }

    /// Duplicates the host program's MPI communicator, given its Fortran handle. Collective.
    pub fn from_fortran_handle(handle: c_int) -> Result<Self> {
        #[cfg(feature = "mpi")]
        return mpi::duplicate(handle);
        #[cfg(not(feature = "mpi"))]
        Err(crate::usage!(
            "this kohort was built without MPI, and cannot use communicator {handle}"
        ))
    }
}
