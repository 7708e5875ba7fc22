// Prints the table that edge_coverage.py builds, on standard error at exit. A function's entry counts as an edge.
#include <stdint.h>
#include <stdio.h>

struct row {
  const char *function;
  const uint64_t *counters;
  int64_t length;
};

extern const struct row __start_edge_coverage[], __stop_edge_coverage[];

__attribute__((destructor)) static void report(void) {
  for (const struct row *row = __start_edge_coverage; row < __stop_edge_coverage; row++) {
    int taken = 0;
    for (int edge = 0; edge < row->length; edge++) taken += row->counters[edge] > 0;
    fprintf(stderr, "edges %s %d of %d\n", row->function, taken, (int)row->length);
  }
}
