
#include <stdio.h>
#include <stdlib.h>

extern "C" void *kernel_load(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) return nullptr;
  void *weights[TENSORS] = {};
  bool whole = true;
  unsigned sum[2] = {1, 2};
  for (int at = 0, count = 0; whole && at < TENSORS; at++) {
    if (tensors[at].role != KEPT_WEIGHT && tensors[at].role != PREPARED_WEIGHT) continue;
    size_t bytes = tensors[at].bytes;
    void *passing = malloc(bytes);
    whole = passing && fread(passing, 1, bytes, file) == bytes && cudaMalloc(&weights[count], bytes) == cudaSuccess &&
            cudaMemcpy(weights[count++], passing, bytes, cudaMemcpyHostToDevice) == cudaSuccess;
    if (whole) add_to_checksum(sum, passing, bytes);
    free(passing);
  }
  whole = whole && fgetc(file) == EOF && !memcmp(sum, weights_checksum, sizeof sum);
  void *state = whole ? kernel_create(weights) : nullptr;
  fclose(file);
  for (int at = 0; at < TENSORS; at++) cudaFree(weights[at]);
  return state;
}
