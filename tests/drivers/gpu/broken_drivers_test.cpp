// A broken driver is reported with its reason, and every other device stays usable.
#include <sstream>

#include "drivers/gpu/scenes.hpp"
#include "io/file_fixture.hpp"

namespace {

namespace fs = std::filesystem;

class BrokenDrivers : public Files {
 protected:
  /// The lines of a listing of devices that start with `start`.
  static std::vector<std::string> lines_of(const std::string& listing, const std::string& start) {
    std::vector<std::string> lines;
    std::istringstream stream(listing);
    for (std::string line; std::getline(stream, line);) {
      if (line.starts_with(start)) lines.push_back(line);
    }
    return lines;
  }

  /// Under `settings`, all of `api` is unusable, for one stated reason, and nothing else is.
  static void expect_only_loss(const std::string& api, const std::vector<std::string>& settings) {
    std::vector<std::string> others = lines_of(Scene("list-devices", {}).finish(), "usable");
    std::erase_if(others, [&](const auto& line) { return line.starts_with("usable " + api); });
    const std::string listing = Scene("list-devices", settings).finish();
    EXPECT_EQ(lines_of(listing, "usable"), others);
    const std::string start = "unusable " + api + " [] ";
    const std::vector<std::string> reports = lines_of(listing, start);
    ASSERT_EQ(reports.size(), 1) << listing;
    EXPECT_NE(reports[0].find("driver", start.size()), std::string::npos) << listing;
  }
};

TEST_F(BrokenDrivers, AnOpenClDriverThatDoesNotLoad) {
  if (const std::string why = why_absent("opencl"); !why.empty()) GTEST_SKIP() << why;
  write("broken.icd", write("broken.so", "not a library").string() + "\n");
  expect_only_loss("opencl", {"OCL_ICD_VENDORS=" + folder.string() + "/", "OCL_ICD_FILENAMES="});
}

TEST_F(BrokenDrivers, AVulkanDriverThatDoesNotLoad) {
  if (const std::string why = why_absent("vulkan"); !why.empty()) GTEST_SKIP() << why;
  write("broken.so", "not a library");
  const std::string manifest = write("broken.json", R"({"file_format_version": "1.0.0",
      "ICD": {"library_path": "./broken.so", "api_version": "1.3.0"}})");
  expect_only_loss("vulkan", {"VK_DRIVER_FILES=" + manifest, "VK_ICD_FILENAMES=" + manifest});
}

#if defined(TREADLE_DISGUISED_FOLDER)
/// The devices, with Vulkan's as tests/drivers/vulkan/disguised_loader.hpp describes.
std::string list_disguised(const std::string& words, const fs::path& cache) {
  const char* path = std::getenv("LD_LIBRARY_PATH");
  return Scene("list-devices",
               {"VULKAN_DISGUISE=" + words, "TREADLE_CACHE_DIR=" + cache.string(),
                "GALLIVM_PERF=nopt", std::string("REAL_VULKAN_LOADER=") + TREADLE_VULKAN_LOADER,
                "LD_LIBRARY_PATH=" TREADLE_DISGUISED_FOLDER ":" +
                    std::string(path != nullptr ? path : "")})
      .finish();
}

TEST_F(BrokenDrivers, AnUntestedDriverIsCheckedUntilItHasPassedOnce) {
  if (const std::string why = why_absent("vulkan"); !why.empty()) GTEST_SKIP() << why;
  const std::string refusal = list_disguised("integrated miscompiles", folder);
  EXPECT_TRUE(lines_of(refusal, "usable vulkan").empty());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "failed its self-check: a map gave", refusal);
  // The pipelines that the first run left would still be the wrong ones.
  const fs::path cache = folder / "second";
  EXPECT_FALSE(lines_of(list_disguised("integrated", cache), "usable vulkan").empty());
  EXPECT_FALSE(lines_of(list_disguised("integrated miscompiles", cache), "usable vulkan").empty());
}

TEST_F(BrokenDrivers, AnOldVulkanDriverIsRefusedForTheExtensionThatItLacks) {
  if (const std::string why = why_absent("vulkan"); !why.empty()) GTEST_SKIP() << why;
  EXPECT_PRED_FORMAT2(testing::IsSubstring,
                      "Vulkan 1.1, and lacks the extension VK_KHR_timeline_semaphore",
                      list_disguised("1.1 no-VK_KHR_timeline_semaphore", folder));
}
#endif

TEST_F(BrokenDrivers, OpenClPlatformsAndDevicesThatFailBesideOneThatWorks) {
  if (const std::string why = why_absent("opencl"); !why.empty()) GTEST_SKIP() << why;
  const char* chosen = std::getenv("OCL_ICD_VENDORS");
  const fs::path installed = chosen != nullptr ? chosen : "/etc/OpenCL/vendors";
  // OCL_ICD_FILENAMES may name the working driver instead, and the scene inherits that.
  if (fs::is_directory(installed)) {
    fs::copy(installed, folder);
  } else if (chosen != nullptr) {
    GTEST_SKIP() << "the drivers are not listed in " << installed;
  }
  write("broken.icd", (program_folder() / "libbroken_icd.so").string() + "\n");

  // Khronos's loader, which NVIDIA ships, puts no slash before a file's name.
  const std::string listing =
      Scene("list-devices", {"OCL_ICD_VENDORS=" + folder.string() + "/"}).finish();
  EXPECT_EQ(lines_of(listing, "usable"), lines_of(Scene("list-devices", {}).finish(), "usable"));
  for (const char* report :
       {"[Failing platform] opencl: listing the devices failed with CL_OUT_OF_HOST_MEMORY",
        "[Old card] it needs OpenCL 1.2, and has OpenCL 1.1 Ancient",
        "[a device of Aged platform] opencl: reading a property failed with CL_INVALID_DEVICE"}) {
    EXPECT_EQ(lines_of(listing, std::string("unusable opencl ") + report).size(), 1) << listing;
  }
}

}  // namespace
