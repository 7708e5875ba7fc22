// Functions that no rule ties to anything, so that a program splits even if all its own must stay together.
#define STORE_4(n) *port = n; *port = n + 1; *port = n + 2; *port = n + 3;
#define STORE_16(n) STORE_4(n) STORE_4(n + 4) STORE_4(n + 8) STORE_4(n + 12)

void first_bystander(volatile int *port) { STORE_16(0) STORE_16(16) }
void second_bystander(volatile int *port) { STORE_16(32) STORE_16(48) }
