// Chooses the devices, and registers each case and each test once for each of them.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>
#include <map>
#include <numeric>

#include "cases/case.hpp"
#include "suite/harness.hpp"
#include "suite/kernel_coverage.hpp"

namespace treadle::suite {
namespace {

/// Tells CTest that there was no device to test.
constexpr int skipped_status = 77;

struct Registered {
  const char* name;
  Scope scope;
  void (*body)(Device);
  const char* file;
  int line;
};

std::vector<Registered>& registered() {
  static std::vector<Registered> tests;
  return tests;
}

std::vector<Device>& chosen_devices() {
  static std::vector<Device> devices;
  return devices;
}

class FunctionTest : public testing::Test {
 public:
  explicit FunctionTest(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

void add_test(const std::string& suite, const std::string& name, const std::function<void()>& body,
              const char* file = __FILE__, int line = __LINE__) {
  testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, file, line,
                        [=]() -> testing::Test* { return new FunctionTest(body); });
}

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, ',');) words.push_back(word);
  return words;
}

bool contains(const std::vector<std::string>& words, const std::string& word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

/// Adds "cuda:1", or every device of "cuda". It loads no other driver. Gives the reason if there is
/// no such device.
std::string choose(const std::string& text) {
  try {
    chosen_devices().push_back(device(text));
  } catch (const DeviceError& error) {
    return error.what();
  }
  try {
    for (int index = 1; text.find(':') == std::string::npos; ++index) {
      chosen_devices().push_back(device(text + ":" + std::to_string(index)));
    }
  } catch (const DeviceError&) {
    return "";  // that was the last
  }
  return "";
}

void run_case(const cases::Case& test_case, Device device) {
  const cases::Outcome outcome = cases::run(test_case, device);
  if (outcome.status == cases::Outcome::Status::skipped) GTEST_SKIP() << outcome.message;
  if (outcome.status == cases::Outcome::Status::failed) FAIL() << outcome.message;
}

void add_tests_for(Device device) {
  const bool is_cpu = device.kind() == DeviceKind::cpu;
  const std::string suite =
      is_cpu ? "cpu" : to_string(device.kind()) + std::to_string(device.index());
  const bool runs_all_cases = is_cpu || setting("TREADLE_TEST_ALL_CASES") == "1";
  const bool runs_compositions =
      is_cpu || !device.is_software() || setting("TREADLE_TEST_COMPOSITIONS") == "1";
  const bool runs_huge_cases =
      (!is_cpu && !device.is_software()) || setting("TREADLE_TEST_LARGE") == "1";
  const bool runs_sample =
      !runs_all_cases && device.is_software() && setting("TREADLE_TEST_SAMPLE") == "1";
  constexpr int sample_step = 8;
  std::map<std::string, int> counts;
  for (const cases::Case& test_case : cases::all_cases()) {
    if (test_case.workload == cases::Workload::huge && !runs_huge_cases) continue;
    if (!test_case.is_core && !runs_all_cases) continue;
    if (!is_basic(test_case) && !runs_compositions) continue;
    if (runs_sample && counts[test_case.operation]++ % sample_step != 0) continue;
    add_test(suite, test_case.name(), [&test_case, device] { run_case(test_case, device); });
  }
  for (const Registered& test : registered()) {
    if (test.scope == Scope::cpu_only && !is_cpu) continue;
    const auto body = [&test, device] {
      set_default_device(device);
      test.body(device);
    };
    add_test(suite, test.name, body, test.file, test.line);
  }
}

int run_all() {
  const std::vector<std::string> apis{"cpu", "cuda", "opencl", "vulkan", "metal"};
  const std::vector<std::string> required = split_at_commas(setting("TREADLE_REQUIRE_DEVICES"));
  const std::vector<std::string> listed = split_at_commas(setting("TREADLE_TEST_DEVICES"));
  for (const std::string& text : listed.empty() ? apis : listed) {
    const std::string api = text.substr(0, text.find(':'));
    const std::string reason = choose(text);
    if (reason.empty()) continue;
    // This fails outside any test, so that no filter or shard can hide it.
    if (contains(required, api) || !contains(apis, api)) {
      std::cerr << "A required device is missing. " << reason << "\n";
      return EXIT_FAILURE;
    }
    add_test(api, "Device/IsAvailable", [=] { GTEST_SKIP() << reason; });
  }
  for (const Device device : chosen_devices()) add_tests_for(device);
  // With no device a filter can match nothing, and all that is left to run says why.
  if (chosen_devices().empty()) GTEST_FLAG_SET(filter, "*");
  const int status = RUN_ALL_TESTS();
  return status == 0 && chosen_devices().empty() ? skipped_status : status;
}

}  // namespace

bool register_test(const char* name, Scope scope, void (*body)(Device), const char* file,
                   int line) {
  registered().push_back({name, scope, body, file, line});
  return true;
}

const std::vector<Device>& devices_under_test() { return chosen_devices(); }

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Tensor counting(const Shape& shape, std::optional<Device> device) {
  Floats values(reference::count_of(shape));
  std::iota(values.begin(), values.end(), 0.0F);
  return tensor(values, {.device = device}).reshape(shape);
}

void expect_mentions(const std::string& text, const std::vector<std::string>& parts) {
  for (const std::string& part : parts) {
    EXPECT_NE(text.find(part), std::string::npos) << '"' << part << "\" is not in: " << text;
  }
}

void expect_error(const char* source, const std::type_info& type, const std::function<void()>& call,
                  const std::vector<std::string>& parts) {
  SCOPED_TRACE(source);
  try {
    call();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const Error& error) {
    EXPECT_STREQ(typeid(error).name(), type.name()) << error.what();
    expect_mentions(error.what(), parts);
  }
  EXPECT_EQ(floats(counting(3) + 1), (Floats{1, 2, 3}));
}

}  // namespace treadle::suite

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  return treadle::suite::run_all();
}
