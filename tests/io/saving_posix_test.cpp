// Saving with POSIX's limits, permissions, links and pipes.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "file_fixture.hpp"

namespace td = treadle;
namespace fs = std::filesystem;

namespace {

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

TEST_F(Files, ALoopOfLinksOrAPipeIsNoFile) {
  fs::create_symlink("loop", folder / "loop");
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::vector<std::pair<std::string, std::string>> causes{

      {"loop", "symbolic links"}, {"pipe", "regular file"}};
  for (const auto& cause : causes) {
    const fs::path path = folder / cause.first;
    EXPECT_TRUE(refuses<td::FileError>(cause.second, [&] { td::load(path); }));
    EXPECT_TRUE(refuses<td::FileError>(cause.second, [&] { td::save(path, td::ones(1)); }));
  }
  EXPECT_EQ(file_count(), 2);
}

}  // namespace
