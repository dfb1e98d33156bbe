// Saving where Windows has rules of its own.
#include <chrono>
#include <thread>

#include "file_fixture.hpp"
#include "treadle/treadle.h"

namespace td = treadle;
namespace fs = std::filesystem;

namespace {

TEST_F(Files, AFileThatAnotherProgramKeepsOpenStays) {
  const fs::path path = write("x.npy", "old");
  {
    const std::ifstream reader(path);
    EXPECT_TRUE(refuses<td::FileError>("in its place", [&] { td::save(path, td::ones(1)); }));
  }
  EXPECT_EQ(contents(path), "old");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, ASaveWaitsForABriefReader) {
  const fs::path path = write("x.npy", "old");
  const td::Tensor x = td::tensor(7);
  std::ifstream reader(path);
  const std::jthread closer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    reader.close();
  });
  td::save(path, x);
  EXPECT_EQ(td::load(path).item(), 7);
}

TEST_F(Files, AReadOnlyFileStays) {
  const fs::path path = write("x.npy", "old");
  fs::permissions(path, fs::perms::owner_read);
  EXPECT_TRUE(refuses<td::FileError>("denied", [&] { td::save(path, td::ones(1)); }));
  EXPECT_EQ(contents(path), "old");
  fs::permissions(path, fs::perms::owner_all);
}

TEST_F(Files, ADeviceIsNoFile) {
  EXPECT_THROW(td::save("NUL", td::ones(1)), td::FileError);
  EXPECT_THROW(td::load("NUL"), td::FileError);
}

TEST_F(Files, TheCApiRefusesANameInACodePage) {
  treadle_tensor* x = nullptr;
  EXPECT_EQ(treadle_load("caf\xe9.npy", nullptr, &x), TREADLE_ARGUMENT_ERROR);
}

TEST_F(Files, AShardMayHaveAUnicodeName) {
  td::save_all(folder / U"模型.safetensors", {{"a", td::tensor(4)}});
  const fs::path index =
      write("x.safetensors.index.json", R"({"weight_map": {"a": "模型.safetensors"}})");
  EXPECT_EQ(td::load_all(index).at("a").item(), 4);
}

TEST_F(Files, AShardStaysInItsFolderWhateverTheSeparator) {
  for (const std::string shard : {R"(..\\x)", R"(a\\..\\..\\x)", R"(\\x)", "C:x", R"(C:\\x)"}) {
    const fs::path index =
        write("x.safetensors.index.json", R"({"weight_map": {"a": ")" + shard + "\"}}");
    EXPECT_TRUE(refuses<td::FormatError>("in the index's folder", [&] { td::load_all(index); }));
  }
}

}  // namespace
