// Loads a user's library on a thread that then ends, and unloads it. The arguments are that library
// and Treadle, which this program does not link.
#include <dlfcn.h>

#include <thread>

int main(int count, char** arguments) {
  if (count != 3) return 2;
  void* plugin = nullptr;
  std::thread([&] { plugin = dlopen(arguments[1], RTLD_NOW); }).join();
  if (plugin == nullptr || dlclose(plugin) != 0) return 3;
  // Treadle's workers are still in its code.
  return dlopen(arguments[2], RTLD_NOW | RTLD_NOLOAD) != nullptr ? 0 : 1;
}
