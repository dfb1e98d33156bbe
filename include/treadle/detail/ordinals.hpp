// For language bindings, which tell other libraries where memory lies.
#pragma once

#include "treadle/device.hpp"

namespace treadle::detail {

/// CUDA's own number for a CUDA device. Its `index` may differ, since that leaves out unusable
/// devices and puts integrated ones last.
TREADLE_API int cuda_ordinal(Device device);
/// A DeviceError if that device is not usable.
TREADLE_API Device cuda_device_with_ordinal(std::int64_t ordinal);

}  // namespace treadle::detail
