/* Something for each compiler flag to change. It needs no headers, so it compiles for any target. */
int outside(int);
char *strcpy(char *, const char *);
unsigned long strlen(const char *);
double sqrt(double);
extern int foreign;
extern __thread int foreign_local;
__thread int thread_local_value = 1;
int zero;
static int table[64];
const char *names[] = {"one", "two"};

__attribute__((constructor)) static void start(void) { table[3] = outside(4); }

static int helper(int x) { return x * outside(x) + outside(x + 1) * outside(x + 2); }
int calls_helper(int x) { return helper(x) + helper(x + 5); }

float dot(float *a, float *b, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

void add(int *restrict a, int *restrict b, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) a[i] += b[i];
}

void add_four(double *restrict a, double *restrict b) { a[0] += b[0], a[1] += b[1], a[2] += b[2], a[3] += b[3]; }

double fused_across_statements(double a, double b, double c) {
  double product = a * b;
  return product + c + sqrt(a);
}

int choose(int x) {
  switch (x) {
    case 0: return outside(1);
    case 1: return outside(7) + 2;
    case 2: return outside(x) * 3;
    case 3: return thread_local_value;
    case 4: return foreign_local;
    case 5: return foreign;
  }
  return table[x & 63] + strlen("constant");
}

int large_frame(const char *text) {
  char buffer[20000];
#if _FORTIFY_SOURCE
  __builtin___strcpy_chk(buffer, text, sizeof buffer);
#else
  strcpy(buffer, text);
#endif
  return outside(buffer[zero]);
}

int goto_loop(int *values) {
  int i = 0, sum = 0;
again:
  sum += outside(values[i]);
  if (++i < 4) goto again;
  return sum;
}

int unrolled_on_request(int *values, int n) {
  int sum = 0;
#pragma unroll 4
  for (int i = 0; i < n; i++) sum += outside(values[i]);
  return sum;
}
