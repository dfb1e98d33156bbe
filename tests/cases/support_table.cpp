// Writes docs/reference/support.md from the case list, to the file that its argument names.
#include <fstream>
#include <iostream>
#include <map>
#include <set>

#include "cases/case_list.hpp"

namespace cases = treadle::cases;

namespace {

constexpr const char* introduction = R"(# Supported operations

Every operation runs on every back end: the CPU, CUDA, OpenCL and Vulkan. None falls back to the
host. `float64` needs a device that has it; `device.supports(dtype)` tells.

## Hardware

| System or device | How it has been checked |
|---|---|
| x86-64 Linux, on AMD's and Intel's CPUs | **On real hardware** |
| NVIDIA's H100 and H200, through CUDA, Vulkan and OpenCL | **On real hardware** |
| Older NVIDIA cards | Never run. The choice of a compiler for them is tested on a stand-in driver |
| AMD's and Intel's GPUs, through Vulkan and OpenCL | Never run. [Their compilers](../internals/testing.md#other-vendors-gpus) build the kernels, apart from those for matrix cores. Their heaps, tiles and watchdogs are tested on stand-ins |
| Vulkan 1.1, as on many phones | Only on other drivers that are held to that version. No phone's compiler has seen the kernels |
| 64-bit Arm CPUs | Only under an emulator |
| [Windows](../guide/install.md#windows) | Only under Wine, on the CPU and on a software Vulkan driver |
| macOS, and [Metal](../guide/metal.md) | Never run. The library compiles for it, and the Metal driver runs on a test double. Metal is experimental, and has no `float64` |
| [Android](../guide/install.md#android) | Never built or run |

A GPU whose driver is not NVIDIA's must pass [a short self-check](../guide/devices.md#the-self-check) before it is listed.
[`treadle check`](command-line.md#check) runs the cases below on it.

## Operations

The table shows the input types in which [the case list](../internals/testing.md) checks each operation against a
float64 reference, on every back end. A blank means no case; an operation that does not take a type
raises `DTypeError`.

`empty`, `rand`, `randn` and `from_blob` have no single right result, so other tests cover them.
`cmake --build build --target support_table` writes this page.

)";

struct Row {
  std::set<treadle::DType> types;
  int cases = 0;
};

}  // namespace

int main(int argc, char** argv) {
  std::map<std::string, Row> rows;
  for (const cases::Case& test_case : cases::all_cases()) {
    Row& row = rows[test_case.operation];
    row.types.insert(test_case.types().at(0));
    ++row.cases;
  }
  std::ofstream page(argc == 2 ? argv[1] : "");
  page << introduction << "| Operation |";
  for (const treadle::DType dtype : cases::all_types) page << " " << dtype << " |";
  page << " Cases |\n|---|";
  for (std::size_t i = 0; i < cases::all_types.size(); ++i) page << "---|";
  page << "--:|\n";
  for (const auto& [operation, row] : rows) {
    page << "| `" << operation << "` |";
    for (const treadle::DType dtype : cases::all_types) {
      page << (row.types.contains(dtype) ? " yes |" : " |");
    }
    page << " " << row.cases << " |\n";
  }
  if (page.flush()) return 0;
  std::cerr << "usage: treadle_support_table FILE, where FILE can be written\n";
  return 1;
}
