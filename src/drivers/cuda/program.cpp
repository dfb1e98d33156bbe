#include "drivers/cuda/program.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace treadle::detail::cuda {
namespace {

EncodedMap encode(const gpu::TensorMap& map, Address address) {
  constexpr int of_16_bits = 1;
  constexpr int no_interleave = 0;
  constexpr int swizzle_128_bytes = 3;
  constexpr int fetch_128_bytes = 2;
  constexpr int fill_with_zeros = 0;
  const auto rank = static_cast<unsigned>(map.sizes.size());
  Strides byte_strides = map.strides;
  for (std::int64_t& stride : byte_strides) stride *= 2;
  const std::array box{int{gpu::TensorMap::row_length}, static_cast<int>(map.rows), 1, 1, 1};
  std::array steps{1, 1, 1, 1, 1};
  if (map.windows) std::ranges::copy(map.windows->stride, &steps[1]);
  EncodedMap encoded;
  check(map.windows
            ? api().encode_im2col(
                  &encoded, of_16_bits, rank, address, map.sizes.data(), &byte_strides[1],
                  map.windows->first.data(), map.windows->overhang.data(), box[0], box[1],
                  steps.data(), no_interleave, swizzle_128_bytes, fetch_128_bytes, fill_with_zeros)
            : api().encode_tiled(&encoded, of_16_bits, rank, address, map.sizes.data(),
                                 &byte_strides[1], box.data(), steps.data(), no_interleave,
                                 swizzle_128_bytes, fetch_128_bytes, fill_with_zeros),
        "describing a tensor for the TMA");
  return encoded;
}

}  // namespace

Parameters::Parameters(std::span<const gpu::Argument> arguments) {
  for (const gpu::Argument& argument : arguments) {
    // A scalar has no memory, so one sum gives every argument's bits.
    const std::uint64_t bits = argument.memory.address + argument.value;
    if (argument.map) {
      pointers_.push_back(&maps_.emplace_back(encode(*argument.map, bits)));
    } else {
      pointers_.push_back(&values_.emplace_back(bits));
    }
  }
}

CudaProgram::CudaProgram(const gpu::KernelSource& source, const std::string& binary,
                         std::int64_t most_shared_bytes) {
  std::copy(source.group.begin(), source.group.end(), group_.begin());
  Handle module = nullptr;
  check(api().load_module(&module, binary.c_str()), "loading a kernel");
  const Status status = api().module_function(&function_, module, source.name.c_str());
  if (status == status_not_found) {
    fail<CompileError>("the source must define an extern \"C\" __global__ function named {}",
                       source.name);
  }
  check(status, "finding a kernel");
  if (const int most = attribute(FunctionAttribute::max_threads); source.group_size() > most) {
    fail<CompileError>("{} can have at most {} threads in a group, got {}", source.name, most,
                       source.group_size());
  }
  fixed_shared_bytes = attribute(FunctionAttribute::fixed_shared_bytes);
  if (!source.may_take_shared_bytes()) return;
  // A launch gets no more than 48 KiB unless this is raised. It reserves nothing.
  check(api().set_function_attribute(function_, FunctionAttribute::max_launch_shared_bytes,
                                     static_cast<int>(most_shared_bytes - fixed_shared_bytes)),
        "allowing a kernel more shared memory");
}

int CudaProgram::attribute(FunctionAttribute which) const {
  int value = 0;
  check(api().function_attribute(&value, which, function_), "reading a kernel's needs");
  return value;
}

}  // namespace treadle::detail::cuda
