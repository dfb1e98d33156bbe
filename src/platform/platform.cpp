// What all systems share. The files beside this one have the rest, each for its own systems.
#include "platform/platform.hpp"

#include "core/fail.hpp"
#include "platform/files.hpp"

namespace treadle::detail {

bool setting_is_on(const char* name) { return setting(name).value_or("0") != "0"; }

std::filesystem::path cache_folder() {
#if defined(_WIN32)
  constexpr const char* base = "LOCALAPPDATA";
  constexpr const char* within = R"(treadle\cache)";
#elif defined(__ANDROID__)
  // An app has no HOME, and this is its own cache folder.
  constexpr const char* base = "TMPDIR";
  constexpr const char* within = "treadle";
#elif defined(__APPLE__)
  constexpr const char* base = "HOME";
  constexpr const char* within = "Library/Caches/treadle";
#else
  constexpr const char* base = "HOME";
  constexpr const char* within = ".cache/treadle";
#endif
  if (const auto chosen = setting("TREADLE_CACHE_DIR")) return path_of(*chosen);
  if (const auto caches = setting("XDG_CACHE_HOME")) return path_of(*caches) / "treadle";
  if (const auto folder = setting(base)) return path_of(*folder) / within;
  return {};
}

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail<DeviceError>("{} is too old: it lacks {}", name_, symbol);
  return address;
}

}  // namespace treadle::detail
