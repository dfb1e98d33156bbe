#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

void run(Launcher& /*launcher*/, const Call& /*call*/, const Resize& /*primitive*/) { unhandled(); }

}  // namespace treadle::detail::gpu
