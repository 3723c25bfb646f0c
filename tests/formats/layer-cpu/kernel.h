/* A kernel tuned by Stormdrop. Tensors are row-major, and at any 4-byte alignment. */

#ifndef STORMDROP_kernel_H
#define STORMDROP_kernel_H
#ifdef __cplusplus
extern "C" {
#endif

/* Takes its own copy of the weights. Gives NULL if resources run out.
   weights[0]: W, f16 [4, 5] */
void *kernel_create(const void *const *weights);

/* One call at a time for each state. An output may not overlap another tensor.
   inputs[0]: ids, i32 [3]
   inputs[1]: X, f32 [3, 4]
   outputs[0]: Y, f32 [3, 5] */
void kernel_run(void *state, const void *const *inputs, void *const *outputs);

void kernel_destroy(void *state);

#ifdef __cplusplus
}
#endif
#endif
