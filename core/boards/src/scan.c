/* The linear scan that mapping is measured against. It only counts each site's atoms. */

#include <float.h>
#include <stddef.h>
#include <stdint.h>

#ifdef FLOAT
typedef float Real;
typedef float SquaredDistance;
#define MAX_SQUARED_DISTANCE FLT_MAX
#else
typedef int32_t Real;
typedef int64_t SquaredDistance;
#define MAX_SQUARED_DISTANCE INT64_MAX
#endif

void count_winners(const Real sites[][3], size_t site_count, const Real atoms[][3],
                   size_t atom_count, uint32_t counts[]) {
    for (size_t atom = 0; atom < atom_count; atom++) {
        size_t winner = 0;
        SquaredDistance min_squared_distance = MAX_SQUARED_DISTANCE;
        for (size_t site = 0; site < site_count; site++) {
            Real x = sites[site][0] - atoms[atom][0];
            Real y = sites[site][1] - atoms[atom][1];
            Real z = sites[site][2] - atoms[atom][2];
            SquaredDistance squared_distance =
                (SquaredDistance)x * x + (SquaredDistance)y * y + (SquaredDistance)z * z;
            if (squared_distance < min_squared_distance) {
                winner = site;
                min_squared_distance = squared_distance;
            }
        }
        counts[winner]++;
    }
}
