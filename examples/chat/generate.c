/* Continues a text with a decoder's export. It reads the numbers of tokens, and prints the likeliest that follow.
   Its arguments are weights.bin, how many logits the model has, and the token that ends a text. */

#include <stdio.h>
#include <stdlib.h>

#include "kernel.h"

static int tokens[1 << 17];

int main(int count, char **arguments) {
  if (count != 4) return fprintf(stderr, "usage: %s weights.bin LOGITS END_TOKEN\n", arguments[0]), 2;
  int words = atoi(arguments[2]), end = atoi(arguments[3]);
  void *state = kernel_load(arguments[1]);
  float *logits = (float *)calloc(words, sizeof *logits);
  if (!state || !logits) return fprintf(stderr, "cannot load %s\n", arguments[1]), 1;

  int64_t length = 0;
  while (length < (int64_t)(sizeof tokens / sizeof *tokens) && scanf("%d", &tokens[length]) == 1) length++;
  const void *inputs[] = {tokens};
  void *outputs[] = {logits};
  for (;; length = 1) {
    if (kernel_resize(state, &length) || kernel_run(state, inputs, outputs)) {
      fprintf(stderr, length ? "the context is full\n" : "there is no prompt\n");
      return 1;
    }
    tokens[0] = 0;
    for (int word = 1; word < words; word++)
      if (logits[word] > logits[tokens[0]]) tokens[0] = word;
    if (tokens[0] == end) break;
    printf("%d\n", tokens[0]);
    fflush(stdout);
  }
  kernel_destroy(state);
  free(logits);
  return 0;
}
