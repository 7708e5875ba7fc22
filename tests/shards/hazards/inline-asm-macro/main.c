// Rule: a macro or label that one function's assembly defines is there for later functions' assembly.
#include <stdio.h>
#include "../bystanders.h"
#define NOINLINE __attribute__((noinline))

NOINLINE void define(void) {
  __asm__ volatile(".macro add_five reg\n addl $5, \\reg\n.endm\n"
                   ".pushsection .rodata\n.Lseven: .long 7\n.popsection");
}
NOINLINE int use_macro(int x) {
  __asm__("add_five %0" : "+r"(x) : : "cc");
  return x;
}
NOINLINE int use_label(int x) {
  __asm__("addl .Lseven(%%rip), %0" : "+r"(x) : : "cc");
  return x;
}

int main(int argc, char **argv) { printf("%d %d\n", use_macro(argc), use_label(argc)); }
