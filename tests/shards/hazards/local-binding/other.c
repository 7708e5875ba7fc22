#include <stdio.h>

int open_function(int x) { return -1; }
int call_open(int), call_again(int);

int main(int argc, char **argv) { printf("%d %d\n", call_open(argc), call_again(argc)); }
