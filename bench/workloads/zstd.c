// zstd workload: compress the file in argv[1] at levels that cover each match finder, and decompress it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "zstd.h"

enum { CAPACITY = 4 << 20, DECOMPRESSIONS = 4 };

// Slow levels get less input, so that none of them dominates the instruction count.
static const struct { int level; size_t most; } rounds[] = {
    {-3, CAPACITY}, {1, CAPACITY}, {3, CAPACITY}, {5, CAPACITY}, {7, 1 << 20},
    {9, 1 << 20},   {13, 1 << 19}, {16, 1 << 17}, {19, 1 << 17},
};

static char original[CAPACITY], packed[ZSTD_COMPRESSBOUND(CAPACITY)], restored[CAPACITY];

static size_t checked(size_t result) {
  if (ZSTD_isError(result)) {
    fprintf(stderr, "%s\n", ZSTD_getErrorName(result));
    exit(1);
  }
  return result;
}

int main(int argc, char **argv) {
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file) return 2;
  size_t available = fread(original, 1, CAPACITY, file);
  ZSTD_CCtx *compressor = ZSTD_createCCtx();
  ZSTD_DCtx *decompressor = ZSTD_createDCtx();
  checked(ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1));
  for (size_t i = 0; i < sizeof rounds / sizeof *rounds; i++) {
    size_t size = available < rounds[i].most ? available : rounds[i].most;
    checked(ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, rounds[i].level));
    size_t packed_size = checked(ZSTD_compress2(compressor, packed, sizeof packed, original, size));
    memset(restored, 0, size);
    for (int repeat = 0; repeat < DECOMPRESSIONS; repeat++)
      if (checked(ZSTD_decompressDCtx(decompressor, restored, CAPACITY, packed, packed_size)) != size) return 1;
    if (memcmp(original, restored, size) != 0) return 1;
    unsigned digest = 0;
    for (size_t at = 0; at < packed_size; at++) digest = digest * 31 + (unsigned char)packed[at];
    printf("level %d: %zu -> %zu, %08x\n", rounds[i].level, size, packed_size, digest);
  }
  return 0;
}
