/* A kernel tuned by Stormdrop. Tensors are row-major, and at any 4-byte alignment. */

#ifndef STORMDROP_kernel_H
#define STORMDROP_kernel_H
#ifdef __cplusplus
extern "C" {
#endif

/* Takes its own copy of the weights. Gives NULL if resources run out.
   weights[0]: n1__folded_weight___1_, f32 [3, 3, 3, 4]
   weights[1]: n1__folded_bias___2_, f32 [4]
   weights[2]: w2__3_, f32 [3, 3, 1, 4]
   weights[3]: b2__4_, f32 [4]
   weights[4]: w3__5_, f32 [1, 1, 4, 4]
   weights[5]: w4__6_, f32 [5, 4]
   weights[6]: b4__7_, f32 [5] */
void *kernel_create(const void *const *weights);

/* The same, with the weights of the file weights.bin. Also NULL if that cannot be read, or is another's. */
void *kernel_load(const char *path);

/* One call at a time for each state. An output may not overlap another tensor.
   inputs[0]: x, f32 [1, 3, 8, 8]
   outputs[0]: y, f32 [1, 5] */
void kernel_run(void *state, const void *const *inputs, void *const *outputs);

void kernel_destroy(void *state);

#ifdef __cplusplus
}
#endif
#endif
