
#include <string.h>

/* Adds a weight to the checksum of weights.bin. Its last word is filled up with zeros. */
static void add_to_checksum(unsigned sum[2], const void *weight, size_t bytes) {
  unsigned a = sum[0], b = sum[1];
  for (size_t at = 0; at < bytes; at += 4) {
    unsigned word = 0;
    if (at + 4 <= bytes) memcpy(&word, (const char *)weight + at, 4);
    else memcpy(&word, (const char *)weight + at, bytes - at);
    a += word * 0x85ebca77u, a = (a << 13 | a >> 19) * 0x9e3779b1u;
    b += word * 0xc2b2ae3du, b = (b << 17 | b >> 15) * 0x27d4eb2fu;
  }
  sum[0] = a, sum[1] = b;
}
