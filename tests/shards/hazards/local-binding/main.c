// Rule: with -fno-semantic-interposition a library's own references bind to its own definitions,
// from whichever shard they come, and the library still links.
#define NOINLINE __attribute__((noinline))

static volatile int bias;
NOINLINE int open_function(int x) { return x + bias + 10; }
NOINLINE int call_open(int x) { return open_function(x) * 2; }
NOINLINE int call_again(int x) { return open_function(x + 1) * 3; }
