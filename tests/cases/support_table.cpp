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

[Metal](../guide/metal.md) is experimental, and has never run on Apple hardware. It has no `float64`, and the
other cases pass on a test double. On a Mac, `make test-metal` checks them.

[The build for Windows](../guide/install.md#windows) has run only under Wine, on the CPU and on a software Vulkan
driver. It has never run on Windows itself.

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
