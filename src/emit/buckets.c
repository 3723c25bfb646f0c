
/* The position of the first length that is outside its range, plus one. Zero if there is none. */
static int first_outside(const int ends[LENGTHS][2], const int64_t *lengths) {
  for (int at = 0; at < LENGTHS; at++)
    if (lengths[at] < ends[at][0] || lengths[at] > ends[at][1]) return at + 1;
  return 0;
}

/* The lengths are in range. */
static int bucket_of(const int64_t *lengths) {
  int bucket = 0;
  while (first_outside(buckets[bucket], lengths)) bucket++;
  return bucket;
}
