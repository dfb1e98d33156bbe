// Kernels as a user would write them, for the tests that run them and the one that only compiles.
#pragma once

#include "treadle/kernel.hpp"

namespace treadle::cases {

/// One sum for each group, whose size is a power of two.
inline Kernel group_sums() {
  return {"group sums",
          "const float* input, float* output, uint n",
          R"(
    uint t = local_id(0);
    partial[t] = global_id(0) < n ? input[global_id(0)] : 0.0;
    barrier();
    for (uint half = local_size(0) / 2u; half > 0u; half /= 2u) {
      if (t < half) partial[t] += partial[t + half];
      barrier();
    }
    if (t == 0u) output[group_id(0)] = partial[0];)",
          {.shared = "float partial[];"}};
}

/// The five-point Laplacian with edges repeated, from a tile with a border. Groups are at most
/// 32x8.
inline Kernel laplacian() {
  return {
      "laplacian",
      "const float* in, float* out, int width, int height",
      R"(
    int left = to_int(group_id(0) * local_size(0)), top = to_int(group_id(1) * local_size(1));
    int x = to_int(local_id(0)), y = to_int(local_id(1));
    int columns = to_int(local_size(0)), rows = to_int(local_size(1));
    for (int j = y; j < rows + 2; j += rows)
      for (int i = x; i < columns + 2; i += columns) tile[j][i] = AT(left + i - 1, top + j - 1);
    barrier();
    if (left + x < width && top + y < height)
      out[(top + y) * width + left + x] = tile[y][x + 1] + tile[y + 2][x + 1] + tile[y + 1][x] +
                                          tile[y + 1][x + 2] - 4.0 * tile[y + 1][x + 1];)",
      {.shared = "float tile[10][34];",
       .helpers = "#define AT(i, j) in[clamp(j, 0, height - 1) * width + clamp(i, 0, width - 1)]"}};
}

/// Every narrow type, read, assigned and updated.
inline Kernel narrow_types() {
  return {
      "narrow",
      "const float16* h, bfloat16* b, float16* sum, u8* bytes, bool* flags, bool invert, uint n",
      R"(
    uint i = global_id(0);
    if (i >= n) return;
    float rounded = b[i] = h[i] * 3.0;
    if (flags[i] != invert) sum[i] += h[i]; else sum [i] = /* a comment
        on two lines */ -h[bytes[i] % n];
    flags[i] = h[i] >= 1.0 && rounded < 261.0 && bytes[i] != 1u;
    bytes[i] <<= 1u;)"};
}

/// Names that one API or another reserves, the further maths, vectors and atomics.
inline Kernel vocabulary() {
  return {"\"; } */ ../x\n#error",
          R"(const float4* kernel, float* new, int* this, float min,
                                      i64 global, u64 class, uint x)",
          R"(
    if (local_id(0) == 0u) shared[0] = 0;
    barrier();
    atomic_add(shared[0], 2);
    barrier();
    if (local_id(0) > 0u) return;
    atomic_add(this[0], shared[0] / to_int(GROUP_SIZE));
    if (group_id(0) > 0u) return;
    float4 sample = kernel[0];
    float main[12];
    main[0] = floor(sample.x); main[1] = ceil(sample.x); main[2] = trunc(sample.x);
    main[3] = rint(sample.y); main[4] = rint(sample.z); main[5] = abs(sample.x);
    main[6] = fmax(NAN, min); main[7] = fmin(INFINITY, max(sample.w, 0.5));
    main[8] = tan(sample.w); main[9] = mix(min, pow(sample.w, 2.0));
    main[10] = to_float(abs(global) >> 40) + to_float(class >> 62);
    main[11] = to_float(x >> 31) + erf(1e-1);  // ünïcödé
    UNROLL for (int i = 0; i < 12; ++i) new[i] = main[i];)",
          {.shared = "SHARED int shared[1]",
           .helpers = "float mix(float a, float b) { return a + b; }\r\n"
                      "float erf(float x) { return 10.0 * x; }"}};
}

/// y = a * x + y, by way of shared memory that the launch sizes, in each API's own language.
inline Kernel native_saxpy() {
  return {"saxpy",
          "float a, const float* x, float* y, uint n",
          "",
          {.native = {{DeviceKind::cuda, R"(
    extern "C" __global__ void saxpy(float a, const float* __restrict__ x, float* y, unsigned n) {
      extern __shared__ float staged[];
      unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
      if (i >= n) return;
      staged[threadIdx.x] = x[i];
      y[i] += a * staged[threadIdx.x];
    })"},
                      {DeviceKind::metal, R"(
    kernel void saxpy(constant float& a [[buffer(0)]], device const float* x [[buffer(1)]],
                      device float* y [[buffer(2)]], constant uint& n [[buffer(3)]],
                      threadgroup float* staged [[threadgroup(0)]],
                      uint i [[thread_position_in_grid]],
                      uint t [[thread_position_in_threadgroup]]) {
      if (i >= n) return;
      staged[t] = x[i];
      y[i] += a * staged[t];
    })"},
                      {DeviceKind::opencl, R"(
    #ifdef TREADLE_INCLUDE  // CTest's stand-in for PoCL's header
    #include TREADLE_INCLUDE
    #endif
    __kernel void saxpy(float a, __global const float* x, __global float* y, uint n,
                        __local float* staged) {
      size_t i = get_global_id(0);
      if (i >= n) return;
      staged[get_local_id(0)] = x[i];
      y[i] += a * staged[get_local_id(0)];
    })"},
                      {DeviceKind::vulkan, R"(
    #version 460
    #extension GL_EXT_buffer_reference : require
    layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
    layout(push_constant) uniform Parameters { float a; Floats x; Floats y; uint n; };
    shared float staged[(LAUNCH_SHARED_BYTES + 3) / 4];
    void main() {
      uint i = gl_GlobalInvocationID.x;
      if (i >= n) return;
      staged[gl_LocalInvocationID.x] = x.at[i];
      y.at[i] += a * staged[gl_LocalInvocationID.x];
    })"}},
           .plan = [](const Dims& size, Device device) {
             Launch launch = Launch::suggest(size, device);
             launch.shared_bytes = 4 * launch.block[0];
             return launch;
           }}};
}

}  // namespace treadle::cases
