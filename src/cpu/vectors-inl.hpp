// Small additions to Highway: loops with an exact tail, and extremes that keep NaN.
// Like all of Highway's "-inl" headers, this is read once per instruction set.
#if defined(TREADLE_CPU_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_CPU_VECTORS_INL
#undef TREADLE_CPU_VECTORS_INL
#else
#define TREADLE_CPU_VECTORS_INL
#endif

#include "cpu/isa.hpp"

#include <hwy/highway.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
inline constexpr auto lanes_of = static_cast<std::int64_t>(hn::MaxLanes(D()));

/// Every lane of a vector.
struct Whole {};
/// Its first lanes. The others load as zero, and their memory is never touched.
struct Part {
  std::size_t count;
};

inline constexpr bool is_avx = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

template <class D>
inline constexpr bool has_masked_moves = is_avx && sizeof(hn::TFromD<D>) >= 4 &&
                                         sizeof(hn::Vec<D>) >= 32;

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* from, Whole /*all*/) {
  return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const hn::TFromD<D>* from, Part part) {
  if constexpr (has_masked_moves<D>) {
    return hn::MaskedLoad(hn::FirstN(d, part.count), d, from);
  } else {
    hn::TFromD<D> lanes[lanes_of<D>] = {};
    std::memcpy(lanes, from, part.count * sizeof *from);
    return hn::LoadU(d, lanes);
  }
}

template <class D>
HWY_INLINE void store(hn::Vec<D> value, D d, hn::TFromD<D>* to, Whole /*all*/) {
  hn::StoreU(value, d, to);
}

template <class D>
HWY_INLINE void store(hn::Vec<D> value, D d, hn::TFromD<D>* to, Part part) {
  if constexpr (has_masked_moves<D>) {
    hn::BlendedStore(value, hn::FirstN(d, part.count), d, to);
  } else {
    hn::TFromD<D> lanes[lanes_of<D>];
    hn::StoreU(value, d, lanes);
    std::memcpy(to, lanes, part.count * sizeof *to);
  }
}

/// A store past the caches, to an aligned address.
template <class D>
HWY_INLINE void stream_vector(hn::Vec<D> value, D d, hn::TFromD<D>* to) {
  if constexpr (is_avx) {
    hn::Stream(value, d, to);
  } else {
    hn::StoreU(value, d, to);
  }
}

/// The elements from `address` to the start of a cache line.
template <class T>
HWY_INLINE std::int64_t elements_to_line(const T* address) {
  return static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(address) % 64 / sizeof(T));
}

/// Walks over two ranges of memory that will soon be needed, unless their addresses are null. A
/// prefetch cannot fault, so it may run past their ends.
class Prefetcher {
 public:
  explicit Prefetcher(const std::array<const std::byte*, 2>& upcoming)
      : first_(upcoming[0]), second_(upcoming[1]), is_on_(first_ != nullptr) {}

  HWY_INLINE void advance(std::int64_t bytes) {
    if (!is_on_) return;
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < bytes; i += 64) {
      __builtin_prefetch(first_ + i);
      __builtin_prefetch(second_ + i);
    }
    first_ += bytes;
    second_ += bytes;
  }

 private:
  const std::byte* first_;
  const std::byte* second_;
  bool is_on_;
};

/// `value` in the lanes that are meant, and `other` in the rest.
template <class V>
HWY_INLINE V padded(V value, V /*other*/, Whole /*all*/) {
  return value;
}

template <class V>
HWY_INLINE V padded(V value, V other, Part part) {
  return hn::IfThenElse(hn::FirstN(hn::DFromV<V>(), part.count), value, other);
}

/// Calls `body(position, lanes)` over [first, last), where `lanes` is a Whole or a Part.
template <class D, class Body>
HWY_INLINE void for_each_vector(D /*d*/, std::int64_t first, std::int64_t last, const Body& body) {
  for (; first + lanes_of<D> <= last; first += lanes_of<D>) body(first, Whole{});
  if constexpr (1 < lanes_of<D>) {
    if (first < last) body(first, Part{static_cast<std::size_t>(last - first)});
  }
}

/// NaN if either is, and so is `minimum`. On x86, Max and Min give b if either is NaN.
template <class V>
HWY_INLINE V maximum(V a, V b) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    if constexpr (is_avx) return hn::IfThenElse(hn::IsNaN(a), a, hn::Max(a, b));
    return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b);
  } else {
    return hn::Max(a, b);
  }
}

template <class V>
HWY_INLINE V minimum(V a, V b) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    if constexpr (is_avx) return hn::IfThenElse(hn::IsNaN(a), a, hn::Min(a, b));
    return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b);
  } else {
    return hn::Min(a, b);
  }
}

}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
