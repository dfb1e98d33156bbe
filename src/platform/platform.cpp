// What all systems share. The files beside this one have the rest, each for its own systems.
#include "platform/platform.hpp"

#include <cstdlib>

#include "core/fail.hpp"

namespace treadle::detail {

std::optional<std::string> setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

bool setting_is_on(const char* name) { return setting(name).value_or("0") != "0"; }

std::filesystem::path cache_folder() {
#if defined(_WIN32)
  constexpr const char* base = "LOCALAPPDATA";
  constexpr const char* within = "treadle/cache";
#elif defined(__APPLE__)
  constexpr const char* base = "HOME";
  constexpr const char* within = "Library/Caches/treadle";
#else
  constexpr const char* base = "HOME";
  constexpr const char* within = ".cache/treadle";
#endif
  if (const auto chosen = setting("TREADLE_CACHE_DIR")) return *chosen;
  if (const auto caches = setting("XDG_CACHE_HOME")) return *caches + "/treadle";
  if (const auto folder = setting(base)) return std::filesystem::path(*folder) / within;
  return {};
}

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail<DeviceError>("{} is too old: it lacks {}", name_, symbol);
  return address;
}

}  // namespace treadle::detail
