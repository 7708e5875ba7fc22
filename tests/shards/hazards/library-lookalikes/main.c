// Rule: a static with a library function's name is not that function, and calls that the optimiser
// adds to the real one do not reach the static.
#define NOINLINE __attribute__((noinline))
int printf(const char *, ...);
int memcmp(const void *, const void *, unsigned long);

static volatile int bias = 1000;
static NOINLINE int atoi(const char *text) { return bias + text[0]; }
static NOINLINE long bcmp(long a) { return a * bias; }

NOINLINE int first(void) { return atoi("1"); }
NOINLINE int second(int x) { return atoi("22") + bcmp(x); }
NOINLINE int third(int x) { return bcmp(x + 1); }
NOINLINE int equal(const char *a, const char *b, unsigned long n) { return memcmp(a, b, n) == 0; }

int main(int argc, char **argv) {
  printf("%d %d %d %d %d\n", first(), second(argc), third(argc), equal("abc", "abd", argc + 1), equal("abc", "abd", argc + 2));
}
