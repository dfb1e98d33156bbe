#include "core/precision.hpp"

#include <utility>

namespace treadle {
namespace {

thread_local Precision current_precision = Precision::full;

}  // namespace

PrecisionScope::PrecisionScope(Precision precision)
    : previous_(std::exchange(current_precision, precision)) {}

PrecisionScope::~PrecisionScope() { current_precision = previous_; }

Precision detail::scoped_precision() { return current_precision; }

}  // namespace treadle
