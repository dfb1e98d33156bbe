// An NVRTC of the version MAJOR. It knows the same cards as the real one, and compiles nothing.
#include <algorithm>
#include <cstring>
#include <vector>

namespace {

const std::vector<int> architectures =
    MAJOR >= 13 ? std::vector{75, 80, 90} : std::vector{50, 61, 75, 80, 90};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's
#pragma GCC visibility push(default)
extern "C" {

void nvrtcVersion(int* major, int* minor) {
  *major = MAJOR;
  *minor = 0;
}
void nvrtcGetNumSupportedArchs(int* count) { *count = static_cast<int>(architectures.size()); }
void nvrtcGetSupportedArchs(int* list) { std::ranges::copy(architectures, list); }
int nvrtcCreateProgram() { return 0; }
int nvrtcDestroyProgram() { return 0; }
int nvrtcCompileProgram() { return 0; }
void nvrtcGetCUBINSize(void* /*program*/, std::size_t* bytes) { *bytes = sizeof "\177ELF"; }
void nvrtcGetCUBIN(void* /*program*/, char* image) {
  std::memcpy(image, "\177ELF", sizeof "\177ELF");
}
void nvrtcGetErrorString() {}
void nvrtcGetProgramLogSize() {}
void nvrtcGetProgramLog() {}
void nvrtcGetPTXSize() {}
void nvrtcGetPTX() {}
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
