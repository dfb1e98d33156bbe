// Linked into every test program. GoogleTest passes when a pattern of --gtest_filter matches
// nothing, so a test that is renamed would drop out of a run unnoticed.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string_view>

namespace {

/// As GoogleTest reads a pattern: `*` is any text, and `?` any one character.
bool matches(std::string_view pattern, std::string_view name) {
  if (pattern.starts_with('*')) {
    return matches(pattern.substr(1), name) || (!name.empty() && matches(pattern, name.substr(1)));
  }
  if (pattern.empty() || name.empty()) return pattern == name;
  return (pattern[0] == '?' || pattern[0] == name[0]) && matches(pattern.substr(1), name.substr(1));
}

bool matches_a_test(const testing::UnitTest& tests, const std::string& pattern) {
  for (int i = 0; i < tests.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *tests.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      const std::string name = std::string(suite.name()) + "." + suite.GetTestInfo(j)->name();
      if (matches(pattern, name)) return true;
    }
  }
  return false;
}

class FilterCheck : public testing::EmptyTestEventListener {
  void OnTestProgramStart(const testing::UnitTest& tests) override {
    // The patterns after a minus leave tests out, and go stale in the same way.
    std::string filter = GTEST_FLAG_GET(filter);
    std::replace(filter.begin(), filter.end(), '-', ':');
    std::istringstream patterns(filter);
    bool all_match = true;
    for (std::string pattern; std::getline(patterns, pattern, ':');) {
      if (pattern.empty() || matches_a_test(tests, pattern)) continue;
      std::cerr << "No test matches the pattern " << pattern << "\n";
      all_match = false;
    }
    if (!all_match) std::exit(EXIT_FAILURE);
  }
};

const bool is_listening = [] {
  testing::UnitTest::GetInstance()->listeners().Append(new FilterCheck);
  return true;
}();

}  // namespace
