"""The speed benchmarks. `rows` lists the rows of the table, and the other modules implement them."""

import os

# Limits every peer to one thread. The libraries read these variables when they are first imported.
os.environ |= dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OVITO_THREAD_COUNT", "POLARS_MAX_THREADS"], "1"
)
