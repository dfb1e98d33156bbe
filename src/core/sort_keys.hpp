// Maps the bits of any type to an unsigned key, so that one radix sort serves them all.
#pragma once

#include <cstdint>

#include "core/types.hpp"

namespace treadle::detail {

/// gpu/sort/sort.kernel takes these fields as parameters, and does the same with them.
template <class Key>
struct SortKeys {
  SortKeys(DType dtype, bool descending) {
    const TypeInfo& info = info_of(dtype);
    sign = Key{1} << (8 * info.bytes - 1);
    const Key all = sign | (sign - 1);
    const Key reversal = descending ? all : 0;
    flip_positive = (info.is_signed ? sign : 0) ^ reversal;
    flip_negative = is_float(dtype) ? all ^ reversal : flip_positive;
    infinity = is_float(dtype) ? sign - (Key{1} << (info.digits - 1)) : all;
    zero = key_of(0);
    negative_zero = is_float(dtype) ? key_of(sign) : zero;
  }

  /// Every NaN gets one key.
  Key key_of(Key bits) const {
    if ((bits & (sign - 1)) > infinity) bits = sign - 1;
    return bits ^ ((bits & sign) != 0 ? flip_negative : flip_positive);
  }
  Key bits_of(Key key) const {
    return key ^ (((key ^ flip_positive) & sign) != 0 ? flip_negative : flip_positive);
  }
  /// What is compared. The zeros tie, but keep their own keys so that the sign is not lost.
  Key order_of(Key key) const { return key == negative_zero ? zero : key; }

  Key sign;
  Key flip_positive;
  Key flip_negative;
  /// A larger magnitude is a NaN.
  Key infinity;
  Key zero;
  Key negative_zero;
};

}  // namespace treadle::detail
