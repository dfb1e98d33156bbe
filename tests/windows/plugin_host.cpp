// Calls plugin.dll from a thread that then ends. With an argument, it also unloads the DLL.
#include <windows.h>

#include <thread>

int main(int count, char** /*arguments*/) {
  HMODULE plugin = nullptr;
  std::thread([&] {
    plugin = LoadLibraryW(L"plugin.dll");
    void* start_work = reinterpret_cast<void*>(GetProcAddress(plugin, "start_work"));
    reinterpret_cast<void (*)()>(start_work)();
  }).join();
  if (count == 1) return 0;
  FreeLibrary(plugin);
  // Treadle's workers are still in its code.
  return GetModuleHandleW(L"treadle.dll") != nullptr ? 0 : 1;
}
