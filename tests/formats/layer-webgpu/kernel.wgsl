// ---- kernel ----
@group(0) @binding(0) var<storage, read> ids_buffer0x0: array<i32, 3>;
@group(0) @binding(1) var<storage, read> X_buffer0x1: array<f32, 12>;
@group(0) @binding(2) var<storage, read> W_buffer0x2: array<f32, 20>;
@group(0) @binding(3) var<storage, read_write> Y_buffer0x3: array<f32, 15>;

@compute @workgroup_size(15)
fn Y_kernel0(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {
  let group = i32(grid.x);
  let local = i32(index);
  var Y_sum_acc0 = 0.0f;
  let t0 = (local * 13) >> 6u;
  let ids_1 = ids_buffer0x0[t0];
  let t2 = (ids_1 >= 0) & (2 >= ids_1);
  let t3 = ids_1 * 4;
  let t4 = t0 * 5;
  let t5 = local - t4;
  for (var loop0 = 0; loop0 < 4; loop0++) {
    let X_6 = X_buffer0x1[min(u32(t3 + loop0), 11u)];
    let W_7 = W_buffer0x2[t5 + (loop0 * 5)];
    Y_sum_acc0 = fma(select(0.0f, X_6, t2), W_7, Y_sum_acc0);
  }
  Y_buffer0x3[t4 + t5] = max(Y_sum_acc0, 0.0f);
}
