#include "gpu/launcher.hpp"
namespace treadle::detail::gpu {
void run(Launcher&, const Call&, const Sort&) { unhandled(); }
void run(Launcher&, const Call&, const Scan&) { unhandled(); }
void run(Launcher&, const Call&, const Compress&) { unhandled(); }
}
