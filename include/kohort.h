/* Kohort's C library. Generated from driver/src/capi by `make header`; do not edit. */

#ifndef KOHORT_H
#define KOHORT_H

#include <stdint.h>

/**
 * An array of `double`.
 */
#define KOHORT_DOUBLE 0

/**
 * An array of `float`.
 */
#define KOHORT_FLOAT 1

/**
 * An array of `int32_t`.
 */
#define KOHORT_INT32 2

/**
 * An array of `int64_t`.
 */
#define KOHORT_INT64 3

/**
 * The degrees of freedom of an atom that is held or driven, and so enters no temperature.
 */
#define KOHORT_HELD_DOF -1

/**
 * The `communicator` of a program that does not use MPI.
 */
#define KOHORT_NO_MPI -1

/**
 * A flag: replace the result if it exists, once the run is closed without a failure.
 */
#define KOHORT_FORCE 1

/**
 * A flag: extend the result if it exists, with the frames after its own. Another simulation's
 * frames are an error.
 */
#define KOHORT_RESUME 2

/**
 * The call succeeded.
 */
#define KOHORT_OK 0

/**
 * The call failed; `kohort_error` returns the cause.
 */
#define KOHORT_FAILED 1

/**
 * The arguments or the configuration are invalid; `kohort_error` returns the cause.
 */
#define KOHORT_WRONG_USAGE 2

/**
 * A run in progress.
 */
typedef struct KohortRun KohortRun;

/**
 * One number for each of this rank's atoms.
 */
typedef struct KohortArray {
  /**
   * The address of the first atom's number; null if there is no such array.
   */
  const void *data;
  /**
   * The bytes from one atom's number to the next; 0 if they are packed.
   */
  int64_t stride;
  /**
   * `KOHORT_DOUBLE`, `KOHORT_FLOAT`, `KOHORT_INT32` or `KOHORT_INT64`.
   */
  int kind;
} KohortArray;

/**
 * The values of a `[[property]]`.
 */
typedef struct KohortColumn {
  /**
   * The property's `source`.
   */
  const char *name;
  /**
   * The property's value for each atom.
   */
  struct KohortArray values;
} KohortColumn;

/**
 * One rank's part of a frame. Zero it, and set the members that you have. The first rank's step,
 * time and cell apply to all ranks.
 */
typedef struct KohortFrame {
  /**
   * The simulation's step.
   */
  int64_t step;
  /**
   * The simulation's time; 0 in all frames if there is none.
   */
  double time;
  /**
   * The number of atoms on this rank, which may be 0.
   */
  int64_t atoms;
  /**
   * x, y and z. A two-dimensional system has no z, or moves in a plane of constant z.
   */
  struct KohortArray position[3];
  /**
   * The same components of the velocities, which are optional.
   */
  struct KohortArray velocity[3];
  /**
   * Masses, unless `input.masses` gives them.
   */
  struct KohortArray mass;
  /**
   * Types, from 0 to 65,535, for `input.masses`, `input.types` and properties.
   */
  struct KohortArray types;
  /**
   * The values of the properties.
   */
  const struct KohortColumn *columns;
  /**
   * The number of entries in `columns`.
   */
  int64_t column_count;
  /**
   * The cell, one edge in each row; zero if there is none.
   */
  double edges[3][3];
  /**
   * The corner that the edges start from.
   */
  double origin[3];
  /**
   * 1 for each edge that is periodic.
   */
  int periodic[3];
} KohortFrame;

/**
 * The optional arrays that `KohortFrame` does not have. Zero it, and set the members that you
 * have.
 */
typedef struct KohortExtension {
  /**
   * The degrees of freedom, as for `kohort_map_with_dof`.
   */
  struct KohortArray dof;
  /**
   * The atoms' identifiers, which outliers keep.
   */
  struct KohortArray id;
  /**
   * xx, yy, zz, xy, xz and yz of the per-atom virial, which gives `stress` and `pressure`. It is
   * stress times volume without the kinetic term, with the sign and the unit of LAMMPS's
   * `compute stress/atom NULL virial`: negative under compression. Two dimensions need only xx,
   * yy and xy.
   */
  struct KohortArray virial[6];
} KohortExtension;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Starts a run, and stores it in `*run`; or null, on failure. Collective.
 *
 * `config` is the path of a TOML configuration, or null. `settings` has further `KEY=VALUE` lines,
 * as for `--set`, or is null. `communicator` is a Fortran handle, as `MPI_Comm_c2f` returns, or
 * `KOHORT_NO_MPI`. `flags` is 0, `KOHORT_FORCE` or `KOHORT_RESUME`. Relative paths are resolved by
 * this call.
 *
 * # Safety
 *
 * The strings are null-terminated, and `run` is writable. All calls for one run come from one
 * thread, which may use MPI.
 */
int kohort_open(const char *config, const char *settings, int communicator, int flags, struct KohortRun **run);

/**
 * Maps a frame. Every rank gets the same status. After a failure, each later call fails at once.
 * Collective.
 *
 * # Safety
 *
 * `run` is from `kohort_open`, and each array of the frame has `atoms` values. They are only read,
 * during this call.
 */
int kohort_map(struct KohortRun *run, const struct KohortFrame *frame);

/**
 * As `kohort_map`, for a system with constraints or held atoms. Collective.
 *
 * `dof` has each atom's degrees of freedom, or `KOHORT_HELD_DOF`; null means none, as for
 * `kohort_map`. Divide each constraint among the atoms of its own molecule, so that their sum is
 * the molecule's: 6 for rigid water.
 *
 * # Safety
 *
 * As for `kohort_map`, and `dof` is null or has `atoms` values.
 */
int kohort_map_with_dof(struct KohortRun *run, const struct KohortFrame *frame, const struct KohortArray *dof);

/**
 * As `kohort_map`, with any of degrees of freedom, identifiers and a per-atom virial. Collective.
 *
 * An array that one rank passes is needed on each rank with atoms. A null `extension` has none.
 *
 * # Safety
 *
 * As for `kohort_map`, and each array of `extension` is null or has `atoms` values.
 */
int kohort_map_extended(struct KohortRun *run,
                        const struct KohortFrame *frame,
                        const struct KohortExtension *extension);

/**
 * Writes the result, with the frames before any failure, and frees the run. Call it before
 * `MPI_Finalize`. Collective.
 *
 * # Safety
 *
 * `run` is null, or is from `kohort_open` and is not used again.
 */
int kohort_close(struct KohortRun *run);

/**
 * Returns the message of this thread's latest failed call. It is valid until the next one fails.
 */
const char *kohort_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* KOHORT_H */
