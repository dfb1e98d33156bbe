// The part of the CUDA driver API that is used, declared here so that building needs no toolkit.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace treadle::detail::cuda {

using Status = int;
using Handle = void*;
using Address = std::uint64_t;

inline constexpr Status status_out_of_memory = 2;
inline constexpr Status status_not_ready = 600;
inline constexpr Status status_not_found = 500;
inline constexpr Status status_timed_out = 702;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_without_timing = 2;
inline constexpr int pointer_memory_type = 2;
inline constexpr int pointer_is_managed = 8;
inline constexpr int pointer_device = 9;
inline constexpr unsigned memory_on_device = 2;
/// On each thread, this names another stream.
inline constexpr std::uintptr_t per_thread_stream = 2;

enum class Attribute : int {
  max_threads_per_block = 1,
  max_grid_x = 5,
  max_grid_y = 6,
  max_grid_z = 7,
  max_shared_per_block = 8,
  warp_size = 10,
  multiprocessors = 16,
  has_time_limit = 17,
  integrated = 18,
  capability_major = 75,
  capability_minor = 76,
  max_shared_on_request = 97,
};

enum class FunctionAttribute : int {
  max_threads = 0,
  fixed_shared_bytes = 1,
  max_launch_shared_bytes = 8,
};

struct KernelNode {
  Handle function;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  void** parameters;
  void** extra;
};

/// Lets a kernel start while the one before it in the stream still runs.
struct alignas(8) EarlyStart {
  int attribute = 6;
  alignas(8) std::array<int, 16> value{1};
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned shared_bytes;
  Handle stream;
  const EarlyStart* attributes;
  unsigned attribute_count;
};

/// The same between two kernels of a graph.
struct EarlyEdge {
  std::uint8_t from_port = 1;
  std::uint8_t to_port = 0;
  std::uint8_t type = 1;
  std::array<std::uint8_t, 5> reserved{};
};

/// A tensor map as a kernel takes it.
struct alignas(64) EncodedMap {
  std::array<std::uint64_t, 16> opaque;
};

struct Api {
  Status (*init)(unsigned);
  Status (*driver_version)(int*);
  Status (*error_name)(Status, const char**);
  Status (*error_text)(Status, const char**);
  Status (*device_count)(int*);
  Status (*device)(int*, int);
  Status (*device_name)(char*, int, int);
  Status (*device_uuid)(unsigned char*, int);
  Status (*device_memory)(std::size_t*, int);
  Status (*device_attribute)(int*, Attribute, int);
  Status (*retain_primary_context)(Handle*, int);
  Status (*current_context)(Handle*);
  Status (*set_context)(Handle);
  Status (*synchronize_context)();
  Status (*allocate)(Address*, std::size_t);
  Status (*release)(Address);
  Status (*allocate_pinned)(void**, std::size_t, unsigned);
  Status (*pointer_attributes)(unsigned, const int*, void**, Address);
  Status (*upload)(Address, const void*, std::size_t, Handle);
  Status (*download)(void*, Address, std::size_t, Handle);
  Status (*create_stream)(Handle*, unsigned);
  Status (*destroy_stream)(Handle);
  Status (*stream_context)(Handle, Handle*);
  Status (*query_stream)(Handle);
  Status (*synchronize_stream)(Handle);
  Status (*wait_for_event)(Handle, Handle, unsigned);
  Status (*create_event)(Handle*, unsigned);
  Status (*destroy_event)(Handle);
  Status (*record_event)(Handle, Handle);
  /// Null before CUDA 12.5.
  Status (*record_context)(Handle, Handle);
  Status (*query_event)(Handle);
  Status (*synchronize_event)(Handle);
  Status (*milliseconds_between)(float*, Handle, Handle);
  Status (*create_graph)(Handle*, unsigned);
  Status (*destroy_graph)(Handle);
  Status (*add_kernel_node)(Handle*, Handle, const Handle*, std::size_t, const KernelNode*);
  Status (*instantiate_graph)(Handle*, Handle, std::uint64_t);
  Status (*destroy_instance)(Handle);
  Status (*launch_instance)(Handle, Handle);
  Status (*load_module)(Handle*, const void*);
  Status (*module_function)(Handle*, Handle, const char*);
  Status (*function_attribute)(int*, FunctionAttribute, Handle);
  Status (*set_function_attribute)(Handle, FunctionAttribute, int);
  Status (*launch)(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   Handle, void**, void**);
  /// These two are null before CUDA 12.3.
  Status (*launch_early)(const LaunchConfig*, Handle, void**, void**);
  Status (*add_early_edges)(Handle, const Handle*, const Handle*, const EarlyEdge*, std::size_t);
  /// These two are null before CUDA 12.
  Status (*encode_tiled)(EncodedMap*, int, unsigned, Address, const std::int64_t*,
                         const std::int64_t*, const int*, const int*, int, int, int, int);
  Status (*encode_im2col)(EncodedMap*, int, unsigned, Address, const std::int64_t*,
                          const std::int64_t*, const int*, const int*, int, int, const int*, int,
                          int, int, int);
};

/// Loads and initialises the driver on first use; a DeviceError if that fails.
const Api& api();

/// Turns a failure into a DeviceError or OutOfMemory that says what was being done.
void check(Status status, const char* action);

}  // namespace treadle::detail::cuda
