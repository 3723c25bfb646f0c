// ---- kernel ----
@group(0) @binding(0) var<storage, read> X_buffer0x0: array<f32, 192>;
@group(0) @binding(1) var<storage, read> W_buffer0x1: array<vec4<f32>, 27>;
@group(0) @binding(2) var<storage, read> W2_buffer0x2: array<vec4<f32>, 1>;
@group(0) @binding(3) var<storage, read_write> Y_buffer0x3: array<vec4<f32>, 64>;

@compute @workgroup_size(8)
fn Y_kernel0(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {
  let group = i32(grid.x);
  let local = i32(index);
  let t0 = vec4f(0.0f);
  var Y_sum_acc0 = t0;
  var Y_sum_acc1 = t0;
  let t1 = group * 2;
  let t2 = (group * 16) + local;
  for (var loop0 = 0; loop0 < 3; loop0++) {
    let t3 = t1 + loop0;
    let t4 = t3 >= 1;
    let t5 = t2 + (loop0 * 8);
    let t6 = loop0 * 9;
    let t7 = 7 >= t3;
    for (var loop1 = 0; loop1 < 3; loop1++) {
      let t8 = local + loop1;
      let t9 = 8 >= t8;
      let t10 = t8 >= 1;
      let t11 = t9 & (t4 & t10);
      let t12 = t5 + loop1;
      let t13 = t6 + (loop1 * 3);
      let t14 = t9 & (t10 & t7);
      for (var loop2 = 0; loop2 < 3; loop2++) {
        let t15 = t12 + (loop2 * 64);
        let X_16 = X_buffer0x0[min(u32(t15 + (-9)), 191u)];
        let W_17 = W_buffer0x1[t13 + loop2];
        let X_18 = X_buffer0x0[min(u32(t15 + (-1)), 191u)];
        Y_sum_acc0 = fma(vec4f(select(0.0f, X_16, t11)), W_17, Y_sum_acc0);
        Y_sum_acc1 = fma(vec4f(select(0.0f, X_18, t14)), W_17, Y_sum_acc1);
      }
    }
  }
  let W2_19 = W2_buffer0x2[0];
  Y_buffer0x3[t2] = max(Y_sum_acc0 + W2_19, t0);
  Y_buffer0x3[t2 + 8] = max(Y_sum_acc1 + W2_19, t0);
}

// ---- kernel ----
@group(0) @binding(0) var<storage, read> X_buffer1x0: array<f32, 256>;
@group(0) @binding(1) var<storage, read_write> Y_buffer1x1: array<f32, 64>;

@compute @workgroup_size(16)
fn Y_kernel1(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {
  let group = i32(grid.x);
  let local = i32(index);
  var Y_acc0 = -3.4028234663852886e38f;
  let t0 = group * 2;
  let t1 = local >> 2u;
  let t2 = t1 * 2;
  let t3 = local & 3;
  let t4 = ((group * 64) + (t1 * 8)) + t3;
  for (var loop0 = 0; loop0 < 3; loop0++) {
    let t5 = (t0 + loop0) >= 1;
    let t6 = t4 + (loop0 * 32);
    for (var loop1 = 0; loop1 < 3; loop1++) {
      let X_7 = X_buffer1x0[min(u32((t6 + (loop1 * 4)) + (-36)), 255u)];
      Y_acc0 = max(Y_acc0, select(-3.4028234663852886e38f, X_7, t5 & ((t2 + loop1) >= 1)));
    }
  }
  Y_buffer1x1[((group * 16) + (t1 * 4)) + t3] = Y_acc0;
}

// ---- kernel ----
@group(0) @binding(0) var<storage, read> X_buffer2x0: array<f32, 64>;
@group(0) @binding(1) var<storage, read> W_buffer2x1: array<f32, 36>;
@group(0) @binding(2) var<storage, read> W2_buffer2x2: array<f32, 4>;
@group(0) @binding(3) var<storage, read_write> Y_buffer2x3: array<f32, 64>;

@compute @workgroup_size(16)
fn Y_kernel2(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {
  let group = i32(grid.x);
  let local = i32(index);
  var Y_sum_acc0 = 0.0f;
  let t0 = local >> 2u;
  let t1 = local & 3;
  let t2 = ((group * 16) + (t0 * 4)) + t1;
  for (var loop0 = 0; loop0 < 3; loop0++) {
    let t3 = group + loop0;
    let t4 = (t3 >= 1) & (4 >= t3);
    let t5 = t2 + (loop0 * 16);
    let t6 = t1 + (loop0 * 12);
    for (var loop1 = 0; loop1 < 3; loop1++) {
      let t7 = t0 + loop1;
      let t8 = loop1 * 4;
      let X_9 = X_buffer2x0[min(u32((t5 + t8) + (-20)), 63u)];
      let W_10 = W_buffer2x1[t6 + t8];
      Y_sum_acc0 = fma(select(0.0f, X_9, (4 >= t7) & ((t7 >= 1) & t4)), W_10, Y_sum_acc0);
    }
  }
  let W2_11 = W2_buffer2x2[t1];
  Y_buffer2x3[t2] = min(max(Y_sum_acc0 + W2_11, 0.0f), 6.0f);
}

// ---- kernel ----
@group(0) @binding(0) var<storage, read> X_buffer3x0: array<f32, 64>;
@group(0) @binding(1) var<storage, read> W_buffer3x1: array<f32, 16>;
@group(0) @binding(2) var<storage, read> X2_buffer3x2: array<f32, 64>;
@group(0) @binding(3) var<storage, read_write> Y_buffer3x3: array<f32, 64>;

@compute @workgroup_size(16)
fn Y_kernel3(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {
  let group = i32(grid.x);
  let local = i32(index);
  var Y_sum_acc0 = 0.0f;
  let t0 = (group * 16) + ((local >> 2u) * 4);
  let t1 = local & 3;
  for (var loop0 = 0; loop0 < 4; loop0++) {
    let X_2 = X_buffer3x0[t0 + loop0];
    let W_3 = W_buffer3x1[t1 + (loop0 * 4)];
    Y_sum_acc0 = fma(X_2, W_3, Y_sum_acc0);
  }
  let t4 = t0 + t1;
  let X2_5 = X2_buffer3x2[t4];
  Y_buffer3x3[t4] = Y_sum_acc0 + X2_5;
}

// ---- kernel ----
@group(0) @binding(0) var<storage, read> X_buffer4x0: array<f32, 64>;
@group(0) @binding(1) var<storage, read_write> Y_buffer4x1: array<f32, 4>;

@compute @workgroup_size(4)
fn Y_kernel4(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {
  let group = i32(grid.x);
  let local = i32(index);
  var Y_sum_acc0 = 0.0f;
  for (var loop0 = 0; loop0 < 16; loop0++) {
    let X_0 = X_buffer4x0[local + (loop0 * 4)];
    Y_sum_acc0 = Y_sum_acc0 + X_0;
  }
  Y_buffer4x1[local] = Y_sum_acc0 / 16.0f;
}

// ---- kernel ----
@group(0) @binding(0) var<storage, read> X_buffer5x0: array<f32, 4>;
@group(0) @binding(1) var<storage, read> W_buffer5x1: array<f32, 20>;
@group(0) @binding(2) var<storage, read> W2_buffer5x2: array<f32, 5>;
@group(0) @binding(3) var<storage, read_write> Y_buffer5x3: array<f32, 5>;

@compute @workgroup_size(5)
fn Y_kernel5(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {
  let group = i32(grid.x);
  let local = i32(index);
  var Y_sum_acc0 = 0.0f;
  let t0 = local * 4;
  for (var loop0 = 0; loop0 < 4; loop0++) {
    let X_1 = X_buffer5x0[loop0];
    let W_2 = W_buffer5x1[t0 + loop0];
    Y_sum_acc0 = fma(X_1, W_2, Y_sum_acc0);
  }
  let W2_3 = W2_buffer5x2[local];
  Y_buffer5x3[local] = Y_sum_acc0 + W2_3;
}

// ---- kernel ----
@group(0) @binding(0) var<storage, read> X_buffer6x0: array<f32, 5>;
@group(0) @binding(1) var<storage, read_write> Y_buffer6x1: array<f32, 5>;

@compute @workgroup_size(1)
fn Y_kernel6(@builtin(workgroup_id) grid: vec3u, @builtin(local_invocation_index) index: u32) {
  let group = i32(grid.x);
  let local = i32(index);
  var T_acc0 = -3.4028234663852886e38f;
  for (var loop0 = 0; loop0 < 5; loop0++) {
    let X_0 = X_buffer6x0[loop0];
    T_acc0 = max(T_acc0, X_0);
  }
  var T3_acc1 = 0.0f;
  for (var loop0 = 0; loop0 < 5; loop0++) {
    let X_1 = X_buffer6x0[loop0];
    T3_acc1 = T3_acc1 + exp(X_1 - T_acc0);
  }
  let t2 = 1.0f / T3_acc1;
  for (var loop0 = 0; loop0 < 5; loop0++) {
    let X_3 = X_buffer6x0[loop0];
    Y_buffer6x1[loop0] = exp(X_3 - T_acc0) * t2;
  }
}
