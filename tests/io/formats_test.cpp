// Files put together byte by byte. tests/python/files/test_files.py uses NumPy's and safetensors'
// own.
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "file_fixture.hpp"

namespace td = treadle;
using namespace std::string_literals;

namespace {

using Refusals = std::vector<std::pair<std::string, std::string>>;
using Integers = std::vector<std::int64_t>;

std::string little_endian(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> 8 * i);
  return text;
}

std::string npy(const std::string& header, const std::string& data = "") {
  return "\x93NUMPY\1\0"s + little_endian(header.size(), 2) + header + data;
}

std::string npy_of(const std::string& type, const std::string& shape,
                   const std::string& data = "") {
  return npy("{'descr': '" + type + "', 'fortran_order': False, 'shape': " + shape + ", }\n", data);
}

std::string safetensors(const std::string& header, const std::string& data = "") {
  return little_endian(header.size(), 8) + header + data;
}

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets,
                  const std::string& type = "U8") {
  return '"' + name + R"(":{"dtype":")" + type + R"(","shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

TEST_F(Files, NpyHeaderMayComeInAnyStyle) {
  const std::string header = "{\"shape\":(2L,3L),'fortran_order' : True,'descr':'>i2'}";
  const td::Tensor x = td::load(write("x.npy", npy(header, "\0\1\0\2\0\3\0\4\1\0\xff\xfe"s)));
  EXPECT_EQ(x.shape(), td::Shape({2, 3}));
  EXPECT_EQ(x.dtype(), td::int16);
  EXPECT_EQ(x.to_vector<std::int64_t>(), Integers({1, 3, 256, 2, 4, -2}));
}

TEST_F(Files, AnyNonzeroByteIsTrue) {
  const std::string bytes = "\0\1\2\xff"s;
  const td::Tensor a = td::load(write("a", npy_of("|b1", "(4,)", bytes)), "cpu");
  const std::string header = "{" + entry("b", "[4]", "[0,4]", "BOOL") + "}";
  const td::Tensor b = td::load_all(write("b", safetensors(header, bytes)), "cpu").at("b");
  for (const td::Tensor& x : {a, b}) {
    EXPECT_EQ(std::string(static_cast<const char*>(x.data_ptr()), 4), "\0\1\1\1"s);
  }
}

TEST_F(Files, BadNpyIsRefusedWithItsCause) {
  const Refusals refusals{
      {"", "empty"},
      {"\x93NUMPY\4\0\0\0"s, "version"},
      {"\x93NUMPY\2\0\xff\xff\xff\xff"s, "at most 1048576 bytes"},
      {"\x93NUMPY\1\0\xff\0{"s, "cut off"},
      {npy_of("<f4", "(3,)", "12345678"), "takes 12 bytes, but 8 are left"},
      {npy_of("<f8", "(1000000, 1000000)"), "cut off"},
      {npy_of("<f8", "(4294967296, 4294967296)"), "2^59"},
      {npy_of("<f8", "(0, 18446744073709551615)"), "2^59"},
      {npy_of("<f8", "(-1,)"), "size of an axis"},
      {npy_of("|u1", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)", "x"), "at most 16 axes"},
      {npy_of("|O", "(1,)"), "object arrays"},
      {npy_of("<f16", "(0,)"), "long double"},
      {npy_of("", "(0,)"), "unknown type"},
      {npy("{'descr': '<f4', 'shape': ()}", "1234"), "must have the keys"},
      {npy("{'shape': (), 'shape': ()}"), "repeated key"},
      {npy("{'descr': '<f4"), "malformed"},
      {safetensors("{}"), "use load_all"},
  };
  for (const auto& refusal : refusals) {
    const auto path = write("bad.npy", refusal.first);
    EXPECT_TRUE(refuses<td::FormatError>(refusal.second, [&] { td::load(path); }));
  }
}

TEST_F(Files, SafetensorsMayBeUnalignedUnorderedAndExtended) {
  const std::string header = "{" + entry("wide", "[]", "[1,5]", "I32") +
                             R"(,"__metadata__":{"shape":"text"},)" +
                             entry("none", "[0,3]", R"([1,1],"extra":{"dtype":[-1,null]})") + "," +
                             entry("byte", "[1]", "[0,1]") + "} ";
  const td::NamedTensors all = td::load_all(write("x", safetensors(header, "\7\1\1\0\0"s)));
  EXPECT_EQ(all.size(), 3U);
  EXPECT_EQ(all.at("byte").item(), 7);
  EXPECT_EQ(all.at("wide").item(), 257);
  EXPECT_EQ(all.at("none").shape(), td::Shape({0, 3}));
}

TEST_F(Files, HeaderLengthIsNotTakenForASignature) {
  for (const std::string start : {"<!", "\x80\2"}) {
    std::string header = "{}";
    header.resize(static_cast<unsigned char>(start[0]) + 256 * start[1], ' ');
    ASSERT_TRUE(safetensors(header).starts_with(start));
    EXPECT_TRUE(td::load_all(write("x", safetensors(header))).empty());
  }
}

TEST_F(Files, BadSafetensorsIsRefusedWithItsCause) {
  const auto file = [](const std::string& entries, const std::string& data = "") {
    return safetensors("{" + entries + "}", data);
  };
  const std::string first = entry("a", "[2]", "[0,2]");
  const Refusals refusals{
      {"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"},
      {"<!DOCTYPE html><html></html>", "web page"},
      {"\x80\2}q\0X\1\0\0\0a."s, "pickle"},
      {"plain \xff text, nothing more", R"("plain \xff text)"},
      {npy_of("|u1", "(0,)"), "use load"},
      {little_endian(50'000'001, 8) + "{", "at most 50000000 bytes"},
      {little_endian(49'000'000, 8) + "{", "cut off"},
      {safetensors("[]"), "JSON object"},
      {safetensors("{} x"), "not valid JSON"},
      {safetensors("{}\0x"s), "null byte"},
      {file(entry("\xff", "[0]", "[0,0]")), "not valid JSON"},
      {file(first, "1"), "cut off"},
      {file(first, "123"), "1 bytes follow"},
      {file(entry("a", "[1000000000000]", "[0,1000000000000]")), "cut off"},
      {file(first + "," + entry("a", "[2]", "[2,4]"), "1234"), "used twice"},
      {file(first + "," + entry("b", "[2]", "[1,3]"), "123"), "overlap"},
      {file(first + "," + entry("b", "[2]", "[3,5]"), "12345"), "gap"},
      {file(entry("a", "[3]", "[0,2]"), "12"), "takes 3 bytes"},
      {file(entry("a", "[2]", "[18446744073709551615,1]"), "12"), "takes 2 bytes"},
      {file(entry("a", "[4294967296,4294967296]", "[0,0]")), "2^59"},
      {file(entry("a", "[1]", "[0,1]", "F8_E4M3"), "1"), "F8_E4M3"},
      {file(entry("a", "[-1]", "[0,0]")), "whole numbers"},
      {file(entry("a", "[1.5]", "[0,0]")), "whole numbers"},
      {file(entry("a", "[[0]]", "[0,0]")), "whole numbers"},
      {file(entry("a", "[0]", "[0,0,0]")), "two data_offsets"},
      {file(entry("a", "[0]", R"([0,0],"shape":[0])")), "one shape"},
      {file(R"("a":{})"), "one dtype"},
      {file(R"("a":1)"), "one dtype"},
      {file(R"("__metadata__":{"a":1})"), "names to strings"},
      {file(R"("a":{"extra":)" + std::string(1'000'000, '[')), "nested too deeply"},
  };
  for (const auto& refusal : refusals) {
    const auto path = write("bad.safetensors", refusal.first);
    EXPECT_TRUE(refuses<td::FormatError>(refusal.second, [&] { td::load_all(path); }));
  }
}

TEST_F(Files, DamageAnywhereGivesAFormatErrorAtWorst) {
  const td::Tensor x = td::arange(6).reshape({2, 3});
  td::save(folder / "x.npy", x);
  td::save_all(folder / "x.npz", {{"a", x}, {"b", x(0)}});
  td::save_all(folder / "x.safetensors", {{"a", x}, {"b", x(0)}});
  std::mt19937 random(1);
  for (const std::string name : {"x.npy", "x.npz", "x.safetensors"}) {
    const std::string whole = contents(folder / name);
    const auto load = [&](const std::string& bytes) {
      std::filesystem::remove(folder / name);
      const auto path = write(name, bytes);
      name == "x.npy" ? void(td::load(path)) : void(td::load_all(path));
    };
    for (std::size_t at = 0; at < whole.size(); ++at) {
      EXPECT_TRUE(refuses<td::FormatError>("", [&] { load(whole.substr(0, at)); }))
          << name << " cut at " << at;
      std::string damaged = whole;
      damaged[at] = static_cast<char>(random());
      try {
        load(damaged);
      } catch (const td::Error& error) {
        EXPECT_NE(dynamic_cast<const td::FormatError*>(&error), nullptr) << error.what();
      }
    }
  }
}

TEST_F(Files, LoadingTakesNoMemoryBeyondTheTensors) {
  const td::Tensor x = td::ones({1 << 20}, {.device = "cpu"});
  for (const char* name : {"x.npz", "x.safetensors"}) {
    td::save_all(folder / name, {{"x", x}});
    td::trim("cpu");
    const td::Stats before = td::stats("cpu");
    const td::NamedTensors loaded = td::load_all(folder / name, "cpu");
    EXPECT_EQ(td::stats("cpu").active_buffers, before.active_buffers + 1);
    EXPECT_EQ(td::stats("cpu").bytes_cached, 0);
  }
}

}  // namespace
