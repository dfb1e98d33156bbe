// Whatever state the disk cache is in, a process gets right results, and mends what it can.
#include <algorithm>
#include <functional>

#include "drivers/gpu/scenes.hpp"
#include "io/file_fixture.hpp"

namespace {

namespace fs = std::filesystem;

class KernelCache : public Files, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    Files::SetUp();
    cache = folder / "cache";
    if (const std::string why = why_absent(GetParam()); !why.empty()) GTEST_SKIP() << why;
  }

  Scene start(const std::string& scene = "compute", std::vector<std::string> settings = {}) const {
    settings.insert(settings.end(), {"TREADLE_DEVICE=" + GetParam(), "TREADLE_POISON=0",
                                     "TREADLE_CACHE_DIR=" + cache.string()});
    return {scene, settings};
  }

  static int compiles_in(const std::string& printed) { return std::stoi(printed); }
  /// How many kernels one more process builds from source.
  int compiles() const { return compiles_in(start().finish()); }

  std::vector<fs::path> entries() const {
    std::vector<fs::path> files;
    std::error_code absent;
    for (const auto& entry : fs::recursive_directory_iterator(cache, absent)) {
      if (entry.is_regular_file()) files.push_back(entry.path().lexically_relative(folder));
    }
    return files;
  }

  /// Each entry in turn gets the next of `damages`, until all have been tried.
  void expect_mended(const std::vector<std::function<void(std::string&)>>& damages) const {
    ASSERT_EQ(compiles(), kernels);
    for (std::size_t next = 0; next < damages.size();) {
      const std::vector<fs::path> files = entries();
      ASSERT_EQ(files.size(), kernels);
      for (const fs::path& entry : files) {
        std::string bytes = contents(folder / entry);
        damages[next++ % damages.size()](bytes);
        write(entry, bytes);
      }
      EXPECT_EQ(compiles(), kernels);
    }
    EXPECT_EQ(compiles(), 0);
  }

  static constexpr int kernels = 2;
  fs::path cache;
};

TEST_P(KernelCache, SeveralProcessesFillAnEmptyOne) {
  std::vector<Scene> scenes{start(), start(), start(), start()};
  int total = 0;
  for (Scene& scene : scenes) total += compiles_in(scene.finish());
  EXPECT_GE(total, kernels);
  EXPECT_EQ(entries().size(), kernels);
  EXPECT_EQ(compiles(), 0);
}

TEST_P(KernelCache, ACutOffEntryIsBuiltAgain) {
  expect_mended({[](std::string& bytes) { bytes.clear(); },
                 [](std::string& bytes) { bytes.resize(5); },
                 [](std::string& bytes) { bytes.resize(bytes.size() / 2); },
                 [](std::string& bytes) { bytes.pop_back(); }});
}

TEST_P(KernelCache, ACorruptedEntryIsBuiltAgain) {
  expect_mended({[](std::string& bytes) { bytes.front() ^= 1; },
                 [](std::string& bytes) { bytes[bytes.size() / 2] ^= 1; },
                 [](std::string& bytes) { bytes.back() ^= 1; },
                 [](std::string& bytes) { std::fill(bytes.begin(), bytes.end(), '\xff'); }});
}

TEST_P(KernelCache, AWholeEntryUnderAnotherKeyIsNotUsed) {
  ASSERT_EQ(compiles(), kernels);
  const std::vector<fs::path> files = entries();
  ASSERT_EQ(files.size(), kernels);
  const std::string first = contents(folder / files[0]);
  write(files[0], contents(folder / files[1]));
  write(files[1], first);
  EXPECT_EQ(compiles(), kernels);
}

TEST_P(KernelCache, AnotherDriversEntriesAreNeitherUsedNorLost) {
  // Under these settings, PoCL and lavapipe each stand in for another version of themselves.
  const std::string other =
      start("compute", {"POCL_DEVICES=basic", "LP_NATIVE_VECTOR_WIDTH=128"}).finish();
  const std::vector<fs::path> others_entries = entries();
  if (other.ends_with(" on " + treadle::device(GetParam()).name() + "\n")) {
    GTEST_SKIP() << "this driver has no second guise";
  }
  EXPECT_EQ(compiles(), kernels);
  EXPECT_EQ(entries().size(), others_entries.size() + kernels);
}

TEST_P(KernelCache, AFolderThatCannotBeMadeIsDoneWithout) {
  cache = write("plain-file", "text") / "cache";
  EXPECT_EQ(compiles(), kernels);
  EXPECT_EQ(contents(folder / "plain-file"), "text");
}

TEST_P(KernelCache, AReadOnlyOneIsReadAndLeftAsItIs) {
  ASSERT_EQ(compiles(), kernels);
  const fs::path removed = folder / entries().at(0);
  fs::remove(removed);
  fs::permissions(removed.parent_path(), fs::perms::owner_read | fs::perms::owner_exec);
  EXPECT_EQ(compiles_in(start("compute-without-privileges").finish()), 1);
  EXPECT_EQ(entries().size(), kernels - 1);
  fs::permissions(removed.parent_path(), fs::perms::owner_all);
}

TEST_P(KernelCache, AFullDiskLeavesNoPartOfAnEntry) {
  const treadle::Device device = treadle::device(GetParam());
  if (device.kind() == treadle::DeviceKind::opencl && device.is_software()) {
    GTEST_SKIP() << "PoCL itself cannot compile without writing files";
  }
  // NVIDIA's OpenCL driver ends the process when it cannot write a cache of its own.
  Scene scene = start("compute-on-a-full-disk", {"CUDA_CACHE_DISABLE=1"});
  EXPECT_EQ(compiles_in(scene.finish()), kernels);
  EXPECT_EQ(entries().size(), 0);
}

INSTANTIATE_TEST_SUITE_P(, KernelCache, testing::Values("cuda", "opencl", "vulkan"),
                         [](const auto& info) { return info.param; });

}  // namespace
