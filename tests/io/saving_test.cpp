#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <thread>
#include <vector>

#include "file_fixture.hpp"

namespace td = treadle;
namespace fs = std::filesystem;

namespace {

const std::vector<std::string> all_formats{"x.npy", "x.npz", "x.safetensors"};

void save_one(const fs::path& path, const td::Tensor& x) {
  path.extension() == ".npy" ? td::save(path, x) : td::save_all(path, {{"x", x}});
}

td::Tensor load_one(const fs::path& path, td::Device device = "cpu") {
  return path.extension() == ".npy" ? td::load(path, device) : td::load_all(path, device).at("x");
}

/// While it lives, writing a file past `bytes` fails, as it would on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : old_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_limit_);
    const rlimit limit{bytes, old_limit_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &old_limit_);
    std::signal(SIGXFSZ, old_handler_);
  }

 private:
  void (*old_handler_)(int);
  rlimit old_limit_{};
};

TEST_F(Files, ViewsRoundTripOnEveryDevice) {
  for (const td::Device& device : td::devices()) {
    for (const td::DType dtype : {td::float32, td::float16, td::int64, td::uint8}) {
      const td::Tensor x = td::tensor({{1, 2, 3}, {4, 5, 6}}, {.dtype = dtype, .device = device});
      const std::vector<std::pair<td::Tensor, std::vector<int>>> views{
          {td::transpose(x), {1, 4, 2, 5, 3, 6}},
          {x(1, td::Slice{.step = -1}), {6, 5, 4}},
          {td::broadcast_to(x(0, 1), {2, 2}), {2, 2, 2, 2}},
          {x(1, 2), {6}},
          {x(td::Slice{.stop = 0}), {}},
      };
      for (const std::string& name : all_formats) {
        for (const auto& [view, values] : views) {
          SCOPED_TRACE(testing::Message() << name << " " << device << " " << view.shape());
          save_one(folder / name, view);
          const td::Tensor loaded = load_one(folder / name, device);
          EXPECT_EQ(loaded.device(), device);
          EXPECT_EQ(loaded.dtype(), dtype);
          EXPECT_EQ(loaded.shape(), view.shape());
          EXPECT_EQ(loaded.to_vector<int>(), values);
        }
      }
    }
  }
}

TEST_F(Files, Bfloat16NeedsSafetensors) {
  const td::Tensor x = td::tensor({1.5f, -2.0f}, {.dtype = td::bfloat16});
  for (const char* name : {"x.npy", "x.npz"}) {
    EXPECT_TRUE(refuses<td::DTypeError>("use .safetensors", [&] { save_one(folder / name, x); }));
  }
  EXPECT_EQ(file_count(), 0);
  save_one(folder / "x.safetensors", x);
  EXPECT_TRUE(contents(folder / "x.safetensors").ends_with(std::string("\xc0\x3f\0\xc0", 4)));
  EXPECT_EQ(load_one(folder / "x.safetensors").dtype(), td::bfloat16);
}

TEST_F(Files, WhatAFormatCannotHoldIsRefused) {
  const td::Tensor x = td::ones(2);
  const auto refuses_name = [&](const char* file, const std::string& name, const char* cause) {
    return refuses<td::ArgumentError>(cause, [&] { td::save_all(folder / file, {{name, x}}); });
  };
  EXPECT_TRUE(refuses_name("x.safetensors", "__metadata__", "reserves"));
  EXPECT_TRUE(refuses_name("x.npz", std::string("a\0b", 3), "control character"));
  EXPECT_TRUE(refuses_name("x.npz", std::string(65532, 'a'), "at most 65531"));
  EXPECT_TRUE(refuses_name("x.bin", "a", "must end in"));
  for (const char* name : {"\xff", "\xc3", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    EXPECT_TRUE(refuses_name("x.safetensors", name, "UTF-8"));
  }
  EXPECT_TRUE(refuses<td::ArgumentError>("use save_all", [&] { td::save(folder / "x.npz", x); }));
  EXPECT_TRUE(refuses<td::ArgumentError>("undefined", [&] { save_one(folder / "x.npz", {}); }));
  EXPECT_TRUE(
      refuses<td::ArgumentError>("null", [&] { td::save(folder / std::string("x\0y", 3), x); }));
  EXPECT_EQ(file_count(), 0);
}

TEST_F(Files, AFailedSaveKeepsTheOldFileAndLeavesNothing) {
  // The small one fails only when it is flushed.
  for (const int size : {100, 100'000}) {
    const td::Tensor x = td::ones(size, {.device = "cpu"});
    for (const std::string& name : all_formats) {
      const fs::path path = write(name, "old");
      testing::AssertionResult refused = testing::AssertionFailure();
      {
        const FileSizeLimit limit(200);
        refused = refuses<td::FileError>("too large", [&] { save_one(path, x); });
      }
      EXPECT_TRUE(refused);
      EXPECT_EQ(contents(path), "old");
      EXPECT_EQ(file_count(), 1);
      save_one(path, x);
      EXPECT_EQ(load_one(path).size(), size);
      fs::remove(path);
    }
  }
}

TEST_F(Files, ASaveKeepsPermissionsAndFollowsLinks) {
  const auto permissions = static_cast<fs::perms>(0640);
  fs::permissions(write("real.npy", "old"), permissions);
  fs::create_directory(folder / "links");
  fs::create_symlink("../real.npy", folder / "links/x.npy");
  td::save(folder / "links/x.npy", td::tensor(1));
  EXPECT_TRUE(fs::is_symlink(folder / "links/x.npy"));
  EXPECT_EQ(td::load(folder / "real.npy").item(), 1);
  EXPECT_EQ(fs::status(folder / "real.npy").permissions(), permissions);

  fs::create_symlink("absent.npy", folder / "dangling.npy");
  td::save(folder / "dangling.npy", td::tensor(2));
  EXPECT_EQ(td::load(folder / "absent.npy").item(), 2);
  EXPECT_EQ(fs::status(folder / "absent.npy").permissions(),
            fs::status(write("plain", "")).permissions());
}

TEST_F(Files, AReadOnlyFileStays) {
  if (geteuid() == 0) GTEST_SKIP() << "root may write any file";
  const fs::path path = write("x.npy", "old");
  fs::permissions(path, fs::perms::owner_read);
  EXPECT_TRUE(refuses<td::FileError>("denied", [&] { td::save(path, td::ones(1)); }));
  EXPECT_EQ(contents(path), "old");
}

TEST_F(Files, TheSystemsRefusalsAreFileErrors) {
  fs::create_directory(folder / "folder");
  fs::create_symlink("loop", folder / "loop");
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::vector<std::pair<std::string, std::string>> causes{{"absent/x.npy", "No such file"},
                                                                {"folder", "Is a directory"},
                                                                {"loop", "symbolic links"},
                                                                {"pipe", "regular file"}};
  for (const auto& cause : causes) {
    const fs::path path = folder / cause.first;
    EXPECT_TRUE(refuses<td::FileError>(cause.second, [&] { td::load(path); }));
    EXPECT_TRUE(refuses<td::FileError>(cause.second, [&] { td::save(path, td::ones(1)); }));
  }
  EXPECT_EQ(file_count(), 3);
}

TEST_F(Files, ThreadsSavingOnePathAlwaysLeaveAWholeFile) {
  const fs::path path = folder / "x.npy";
  std::vector<std::thread> threads(4);
  for (int i = 0; i < 4; ++i) {
    threads[i] = std::thread([&path, i] {
      for (int round = 0; round < 5; ++round) {
        td::save(path, td::full(10'000, i, {.device = "cpu"}));
        const std::vector<int> values = load_one(path).to_vector<int>();
        EXPECT_EQ(values, std::vector<int>(10'000, values.at(0)));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(file_count(), 1);
}

}  // namespace
