// Makes chosen calls fail. The linker sends the library's own calls to `new`, `aligned_alloc`,
// `mmap` and `dlsym` here, so the real drivers run behind wrappers, and the library is unchanged.
#pragma once

#include <cstdint>

namespace treadle::failures {

enum class Fault : std::uint8_t {
  /// `new` throws, on the thread that made the Injection.
  heap,
  /// There is no memory for a CPU tensor, or for any driver call that needs some.
  memory,
  /// The device's compiler refuses a kernel.
  compiler,
  /// Vulkan reports that recorded commands are spoilt, for lack of memory.
  recording,
  /// Every driver call that can report a lost device does.
  loss,
};

/// While one lives, the calls that its fault concerns fail, after the first `spared`.
class Injection {
 public:
  /// Unless it `persists`, only one fails.
  Injection(Fault fault, std::int64_t spared, bool persists);
  ~Injection();
  Injection(const Injection&) = delete;
  Injection& operator=(const Injection&) = delete;

  /// Whether the latest one has made a call fail.
  static bool has_struck();
};

/// Whether a call that `fault` concerns must fail now.
bool strikes(Fault fault);

/// Spares a driver's own use of `new`, which it may not survive.
class InsideDriver {
 public:
  InsideDriver();
  ~InsideDriver();
  InsideDriver(const InsideDriver&) = delete;
  InsideDriver& operator=(const InsideDriver&) = delete;

 private:
  bool was_exposed_;
};

}  // namespace treadle::failures
