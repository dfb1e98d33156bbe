// Calls on each part of the library that a linker could drop, or that needs another library.
#include <cstdio>
#include <filesystem>
#include <treadle/treadle.hpp>

namespace td = treadle;

int main(int /*count*/, char** arguments) {
  const td::Tensor x = td::reshape(td::arange(4, {.dtype = td::float32}), {2, 2});
  const auto square = td::compile([](const td::Tensor& a) { return td::matmul(a, a) + 1; });
  bool is_right = square(x).to_vector<float>() == std::vector<float>{3, 4, 7, 12};

  td::Tensor w = x.copy();
  w.requires_grad(true);
  td::sum(w * w).backward();
  is_right = is_right && w.grad().to_vector<float>() == std::vector<float>{0, 2, 4, 6};

  const std::string file = std::string(arguments[0]) + ".npz";
  td::save_all(file, {{"x", x}});
  is_right = is_right && td::load_all(file).at("x").to_vector<float>() == x.to_vector<float>();
  std::filesystem::remove(file);

  try {
    td::matmul(x, td::ones({3, 3}));
    is_right = false;
  } catch (const td::ShapeError&) {
    std::puts(is_right ? "right" : "WRONG");
  }
  return is_right ? 0 : 1;
}
