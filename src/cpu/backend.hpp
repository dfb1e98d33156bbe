#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace treadle::detail::cpu {

std::unique_ptr<Backend> make_backend();

}  // namespace treadle::detail::cpu
