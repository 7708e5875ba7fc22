// Rule: a shard knows the size of another shard's variable, or fortified functions check nothing.
#include <stdio.h>
#define NOINLINE __attribute__((noinline))

static char buffer[40];
static inline __attribute__((always_inline)) long room(char *at) { return __builtin_object_size(at, 0); }

NOINLINE void fill(int i) { buffer[i] = 'x'; }
NOINLINE long first(void) { return room(buffer + 10); }
NOINLINE long second(int i) { return room(buffer + 30) + buffer[i]; }

int main(int argc, char **argv) {
  fill(argc);
  printf("%ld %ld\n", first(), second(argc + 1));
}
