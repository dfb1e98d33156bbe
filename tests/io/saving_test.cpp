#include <thread>
#include <vector>

#include "file_fixture.hpp"
#include "treadle/treadle.h"

namespace td = treadle;
namespace fs = std::filesystem;

namespace {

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

TEST_F(Files, TheSystemsRefusalsAreFileErrors) {
  fs::create_directory(folder / "folder");
  const std::vector<std::pair<std::string, std::string>> causes{{"absent/x.npy", "No such file"},
                                                                {"folder", "Is a directory"}};
  for (const auto& cause : causes) {
    const fs::path path = folder / cause.first;
    EXPECT_TRUE(refuses<td::FileError>(cause.second, [&] { td::load(path); }));
    EXPECT_TRUE(refuses<td::FileError>(cause.second, [&] { td::save(path, td::ones(1)); }));
  }
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, ASaveReplacesAFileUnderAnyName) {
  // The second is past the 260 characters that Windows once allowed.
  for (const std::u32string& stem :
       {std::u32string(U"žluť 模型 🧵"), std::u32string(240, U'n')}) {
    for (const std::string& name : all_formats) {
      fs::path path = folder / stem;
      path += name;
      save_one(path, td::ones(100));
      save_one(path, td::tensor(3));
      EXPECT_EQ(load_one(path).item(), 3);
      EXPECT_EQ(file_count(), 1);
      EXPECT_EQ(fs::directory_iterator(folder)->path().stem().u32string(), stem + U"x");
      fs::remove(path);
    }
  }
}

TEST_F(Files, TheCApiTakesNamesInUtf8) {
  const std::string name = (folder / U"模型 🧵.npy").string();
  treadle_tensor* x = nullptr;
  ASSERT_EQ(treadle_load(name.c_str(), nullptr, &x), TREADLE_FILE_ERROR);
  EXPECT_NE(std::string(treadle_last_error()).find("模型 🧵.npy"), std::string::npos);
  td::save(folder / U"模型 🧵.npy", td::ones(2));
  ASSERT_EQ(treadle_load(name.c_str(), nullptr, &x), TREADLE_OK);
  treadle_tensor_release(x);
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
