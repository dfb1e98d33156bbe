// TREADLE_TUNE=1 times variants once, and keeps its choices on disk.
#include <map>

#include "drivers/gpu/scenes.hpp"
#include "io/file_fixture.hpp"

namespace {

namespace fs = std::filesystem;

class Tuning : public Files, public testing::WithParamInterface<std::string> {
 protected:
  /// Runs the scene, and gives each choice's file with the time when it was written.
  std::map<fs::path, fs::file_time_type> choices_after_a_run(const std::string& tune) const {
    Scene("multiply", {"TREADLE_DEVICE=" + GetParam(), "TREADLE_TUNE=" + tune, "GALLIVM_PERF=nopt",
                       "TREADLE_CACHE_DIR=" + folder.string()})
        .finish();
    std::map<fs::path, fs::file_time_type> choices;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(folder / "tuning", absent))
      choices[entry.path()] = entry.last_write_time();
    return choices;
  }
};

TEST_P(Tuning, ChoicesAreKeptAndMended) {
  if (const std::string why = why_absent(GetParam()); !why.empty()) GTEST_SKIP() << why;
  EXPECT_TRUE(choices_after_a_run("0").empty());
  const auto choices = choices_after_a_run("1");
  // One for the eager call, and one for the compiled.
  ASSERT_EQ(choices.size(), 2);
  EXPECT_TRUE(choices_after_a_run("1") == choices);

  const fs::path damaged = choices.begin()->first;
  write(damaged.lexically_relative(folder), "plain");
  EXPECT_EQ(choices_after_a_run("1").size(), 2);
  EXPECT_NE(contents(damaged), "plain");
}

// PoCL would take long to compile the candidates.
INSTANTIATE_TEST_SUITE_P(, Tuning, testing::Values("cuda", "vulkan"),
                         [](const auto& api) { return api.param; });

}  // namespace
