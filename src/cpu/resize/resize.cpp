#include "cpu/primitives.hpp"

namespace treadle::detail::cpu {

void run(const Call& /*call*/, const Resize& /*primitive*/) { unhandled(); }

}  // namespace treadle::detail::cpu
