// Rule: two constants whose addresses matter stay two, even if each equals a literal that their shards import.
#include <stdio.h>
#define NOINLINE __attribute__((noinline))

static const char *volatile seen;
NOINLINE void literal(void) { seen = "same"; }
NOINLINE const char *first(void) { static const char own[] = "same"; seen = "same"; return own; }
NOINLINE const char *second(void) { static const char own[] = "same"; seen = "same"; return own; }

int main(void) {
  const char *volatile a = first(), *volatile b = second();
  literal();
  printf("%d %s\n", a == b, seen);
}
