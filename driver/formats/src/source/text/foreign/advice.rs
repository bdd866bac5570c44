//! The error for an unsupported format, and the conversions that several formats share.

use kohort_model::{Error, invalid_data};

pub const ASE_ADVICE: &str = "convert it with `ase convert FILE out.extxyz`";
pub const CPPTRAJ_ADVICE: &str = "convert it with `cpptraj -p TOPOLOGY -y FILE -x out.trr`";
pub const CLOUD_COMPARE_ADVICE: &str = "save it as PLY with CloudCompare";
pub const CSV_ADVICE: &str = "save the points as CSV with the columns x, y and z";
pub const MESHIO_ADVICE: &str =
    "convert it with `meshio convert FILE out.ply`, or save the points as CSV with ParaView";
pub const OPEN_BABEL_ADVICE: &str = "convert it with `obabel FILE -O out.xyz`";
pub const SURFACE_ADVICE: &str =
    "`kohort surface` reads it, if it is not compressed and has its usual extension";
pub const PCL_ADVICE: &str = "convert it with `pcl_pcd2ply FILE out.ply`";

pub fn create_format_error(format_name: &str, advice: &str) -> Error {
    invalid_data!(
        "this is {format_name}, which Kohort does not read as a trajectory or a table; {advice}"
    )
}
