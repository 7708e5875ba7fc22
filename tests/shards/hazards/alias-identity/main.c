// Rule: two declarations look like two objects, so a shard must not see an alias and its target as such.
#include <stdio.h>
#define NOINLINE __attribute__((noinline))

int cell = 1;
extern int same_cell __attribute__((alias("cell")));
NOINLINE int default_hook(int x) { return x + 1; }
int hook(int) __attribute__((weak, alias("default_hook")));

static int store_through_alias(int x) { return same_cell = x; }
NOINLINE int write_both(int x) { cell = x; store_through_alias(x + 5); return cell; }
NOINLINE int write_again(int x) { cell = x; store_through_alias(x + 7); return cell; }
NOINLINE int hook_is_default(void) { return hook == default_hook; }

int main(int argc, char **argv) { printf("%d %d %d\n", write_both(argc), write_again(argc), hook_is_default()); }
