/* An ideal gas in a periodic cube, mapped as it flies.
 *
 *   mpicc examples/gas.c $(pkg-config --cflags --libs kohort) -o gas
 *   mpirun -n 2 ./gas [CONFIG.toml]
 */
#include <kohort.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ATOMS = 30000, STEPS = 100, EVERY = 10 };
static const double SIDE = 20.0, TIME_STEP = 0.05;

struct atom {
    double x[3];
    float v[3];
    int32_t type;
};

/* Spreads evenly from 0 to 1 as the atom's number grows, and is the same on any number of ranks. */
static double spread(int atom, int which) {
    static const double steps[] = {0.8986537, 0.8075785, 0.7257334, 0.6521830, 0.5860867, 0.5266890};
    double turns = atom * steps[which];
    return turns - (int)turns;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    int first = ATOMS * rank / ranks, count = ATOMS * (rank + 1) / ranks - first;
    struct atom *atoms = calloc(count, sizeof *atoms);
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < 3; axis++) {
            atoms[i].x[axis] = SIDE * spread(first + i, axis);
            atoms[i].v[axis] = (float)(2 * spread(first + i, 3 + axis) - 1);
        }
        atoms[i].type = 1 + (first + i) % 2;
    }

    KohortFrame frame = {.atoms = count, .types = {&atoms->type, sizeof *atoms, KOHORT_INT32}};
    for (int axis = 0; axis < 3; axis++) {
        frame.position[axis] = (KohortArray){&atoms->x[axis], sizeof *atoms, KOHORT_DOUBLE};
        frame.velocity[axis] = (KohortArray){&atoms->v[axis], sizeof *atoms, KOHORT_FLOAT};
        frame.edges[axis][axis] = SIDE;
        frame.periodic[axis] = 1;
    }

    KohortRun *run;
    const char *settings = "input.units=lj\ninput.masses={1=1,2=3}\noutput.path=gas.kohort.h5md";
    int status = kohort_open(argc > 1 ? argv[1] : NULL, settings, MPI_Comm_c2f(MPI_COMM_WORLD), KOHORT_RESUME, &run);

    /* Whatever becomes of Kohort, the simulation goes on. */
    for (int step = 0; step <= STEPS; step++) {
        if (status == KOHORT_OK && step % EVERY == 0) {
            frame.step = step;
            frame.time = step * TIME_STEP;
            status = kohort_map(run, &frame);
        }
        for (int i = 0; i < count; i++)
            for (int axis = 0; axis < 3; axis++)
                atoms[i].x[axis] += TIME_STEP * atoms[i].v[axis];
    }

    if ((kohort_close(run) != KOHORT_OK || status != KOHORT_OK) && rank == 0)
        fprintf(stderr, "kohort: %s\n", kohort_error());
    if (rank == 0)
        printf("simulated %d steps\n", STEPS);
    free(atoms);
    MPI_Finalize();
    return 0;
}
