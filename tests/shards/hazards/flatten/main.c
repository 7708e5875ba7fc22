// Rule: a call marked for inlining needs its callee's body, however large and wherever it lives.
#include <stdio.h>
#define NOINLINE __attribute__((noinline))
#define TEN(x) x x x x x x x x x x

static volatile int sink;
int same_frame(void *frame) {
  TEN(TEN(sink++; sink ^= 3;))
  return frame == __builtin_frame_address(0);
}

NOINLINE __attribute__((flatten)) int first(void) { return same_frame(__builtin_frame_address(0)); }
NOINLINE __attribute__((flatten)) int second(void) { return 2 * same_frame(__builtin_frame_address(0)); }

int main(void) { printf("%d %d\n", first(), second()); }
