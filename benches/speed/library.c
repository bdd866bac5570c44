/* library ATOMS_FILE ATOM_COUNT FRAME_COUNT CELL_SIDE SETTINGS
 *
 * Prints the mean seconds per call of kohort_map, excluding the first call. ATOMS_FILE is an array of `Atom`.
 */
#include <kohort.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    double position[3];
    double velocity[3];
} Atom;

static const double TIME_STEP = 0.1;

static void abort_with_message(const char *message) {
    fprintf(stderr, "%s\n", message);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void check_status(int status) {
    if (status != KOHORT_OK)
        abort_with_message(kohort_error());
}

/* Returns `atom_count` atoms of the file, starting at `first_index`. The caller frees them. */
static Atom *read_atoms(const char *path, size_t first_index, size_t atom_count) {
    Atom *atoms = calloc(atom_count, sizeof(Atom));
    if (!atoms)
        abort_with_message("cannot allocate the atoms");
    FILE *file = fopen(path, "rb");
    if (!file)
        abort_with_message("cannot open ATOMS_FILE");
    if (fseek(file, first_index * sizeof(Atom), SEEK_SET) != 0)
        abort_with_message("cannot seek in ATOMS_FILE");
    if (fread(atoms, sizeof(Atom), atom_count, file) != atom_count)
        abort_with_message("cannot read ATOM_COUNT atoms from ATOMS_FILE");
    fclose(file);
    return atoms;
}

/* Returns a frame that points into `atoms`, in a periodic cubic cell. */
static KohortFrame describe_frame(const Atom *atoms, size_t atom_count, double cell_side) {
    KohortFrame frame = {.atoms = atom_count};
    for (int axis = 0; axis < 3; axis++) {
        frame.position[axis] = (KohortArray){&atoms->position[axis], sizeof(Atom), KOHORT_DOUBLE};
        frame.velocity[axis] = (KohortArray){&atoms->velocity[axis], sizeof(Atom), KOHORT_DOUBLE};
        frame.edges[axis][axis] = cell_side;
        frame.periodic[axis] = 1;
    }
    return frame;
}

static void advance_atoms(Atom *atoms, size_t atom_count) {
    for (size_t index = 0; index < atom_count; index++)
        for (int axis = 0; axis < 3; axis++)
            atoms[index].position[axis] += TIME_STEP * atoms[index].velocity[axis];
}

/* Returns the seconds that kohort_map takes when all ranks enter it together. */
static double time_mapping(KohortRun *run, const KohortFrame *frame) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start_time = MPI_Wtime();
    check_status(kohort_map(run, frame));
    return MPI_Wtime() - start_time;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    int rank_count;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    if (argc != 6)
        abort_with_message("usage: library ATOMS_FILE ATOM_COUNT FRAME_COUNT CELL_SIDE SETTINGS");
    const char *atoms_path = argv[1];
    long total_atom_count = atol(argv[2]);
    long frame_count = atol(argv[3]);
    double cell_side = atof(argv[4]);
    const char *settings = argv[5];

    size_t first_index = total_atom_count * rank / rank_count;
    size_t local_atom_count = total_atom_count * (rank + 1) / rank_count - first_index;
    Atom *atoms = read_atoms(atoms_path, first_index, local_atom_count);
    KohortFrame frame = describe_frame(atoms, local_atom_count, cell_side);

    KohortRun *run;
    check_status(kohort_open(NULL, settings, MPI_Comm_c2f(MPI_COMM_WORLD), KOHORT_FORCE, &run));
    double total_seconds = 0;
    for (frame.step = 0; frame.step < frame_count; frame.step++) {
        double seconds = time_mapping(run, &frame);
        if (frame.step > 0)
            total_seconds += seconds;
        advance_atoms(atoms, local_atom_count);
    }
    check_status(kohort_close(run));

    if (rank == 0)
        printf("%g\n", total_seconds / (frame_count - 1));
    free(atoms);
    MPI_Finalize();
    return 0;
}
