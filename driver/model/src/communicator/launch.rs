//! What `mpirun` or `srun` tells a process through its environment, before MPI is started.

/// The variables in which launchers give a process its MPI rank.
///
/// Slurm's own rank would not do: batch scripts and interactive shells have one too.
const RANK_VARIABLES: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PMI_ID"];

/// Reads the first of the environment variables `names` that holds a number.
fn read_number(names: &[&str]) -> Option<usize> {
    names
        .iter()
        .find_map(|name| std::env::var(name).ok()?.parse().ok())
}

/// Returns the MPI rank that a launcher has given this process, without starting MPI.
pub fn get_launcher_rank() -> Option<usize> {
    read_number(&RANK_VARIABLES)
}

/// How this process was started, as one of a job's ranks.
pub struct Launch {
    /// The number of ranks, if the launcher states it.
    pub rank_count: Option<usize>,
    /// The number of programs in the job, which only Open MPI states.
    pub program_count: Option<usize>,
}

impl Launch {
    /// Returns `None` if no launcher started this process.
    pub fn detect() -> Option<Self> {
        // Slurm comes last, since an `mpirun` in a batch job starts its daemons with `srun`.
        let rank_count = read_number(&["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"]);
        let is_launched =
            (get_launcher_rank().is_some() || rank_count > Some(1)) && !is_in_interactive_step();
        is_launched.then(|| Self {
            rank_count,
            program_count: read_number(&["OMPI_NUM_APP_CTX"]),
        })
    }
}

/// Whether this process was started from the shell of `srun --pty`, whose variables describe that
/// shell's step.
fn is_in_interactive_step() -> bool {
    let is_first_task = read_number(&["SLURM_PROCID"]).unwrap_or_default() == 0;
    let is_task_itself = read_number(&["SLURM_TASK_PID"]) == Some(std::process::id() as usize);
    let is_under_mpirun = read_number(&["OMPI_COMM_WORLD_RANK", "MPI_LOCALRANKID"]).is_some();
    // A step that is started from that shell inherits SLURM_PTY_PORT, but not the terminal.
    let is_nested_step =
        || get_launcher_rank().is_some() && std::fs::File::open("/dev/tty").is_err();
    read_number(&["SLURM_PTY_PORT"]).is_some()
        && is_first_task
        && !is_task_itself
        && !is_under_mpirun
        && !is_nested_step()
}

/// Creates the error for a job that is shared with another program, whose collectives would never
/// meet ours.
pub fn create_shared_job_error() -> crate::Error {
    crate::usage!("kohort cannot share an mpirun with another program; use `kohort lammps`")
}

/// Returns the option that makes the launcher give each rank several cores.
pub fn get_binding_advice() -> &'static str {
    let is_set = |name| std::env::var_os(name).is_some();
    if is_set("OMPI_COMM_WORLD_RANK") {
        "give mpirun `--map-by slot:PE=n` or `--bind-to none`"
    } else if is_set("MPI_LOCALRANKID") {
        "give mpirun `-bind-to core:n` or `-bind-to none`"
    } else if is_set("SLURM_PROCID") {
        "give srun `--cpus-per-task=n`"
    } else {
        "have the launcher give each rank more"
    }
}
