// Runs softmax(relu(x @ w)) on every device found, and checks it against plain loops.
// It needs no download, so `make demo` runs it when offline.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <treadle/treadle.hpp>
#include <vector>

namespace td = treadle;

namespace {

constexpr int rows = 64;
constexpr int inner = 100;
constexpr int columns = 10;

std::vector<double> by_plain_loops(const std::vector<double>& x, const std::vector<double>& w) {
  std::vector<double> result(rows * columns);
  for (int i = 0; i < rows; ++i) {
    double total = 0;
    for (int j = 0; j < columns; ++j) {
      double dot = 0;
      for (int k = 0; k < inner; ++k) dot += x[i * inner + k] * w[k * columns + j];
      result[i * columns + j] = std::exp(std::max(dot, 0.0));
      total += result[i * columns + j];
    }
    for (int j = 0; j < columns; ++j) result[i * columns + j] /= total;
  }
  return result;
}

double largest_error_on(td::Device device) {
  const td::Tensor x = td::randn({rows, inner}, {.device = device, .seed = 1});
  const td::Tensor w = td::randn({inner, columns}, {.device = device, .seed = 2}) * 0.1;
  const td::Tensor y = td::softmax(td::relu(td::matmul(x, w)), -1);

  const std::vector<double> expected = by_plain_loops(x.to_vector<double>(), w.to_vector<double>());
  const td::Tensor error = td::flatten(y).to("cpu") - td::tensor(expected, {.device = "cpu"});
  return td::max(td::abs(error)).item();
}

}  // namespace

int main() {
  fmt::print("softmax(relu(x @ w)), against plain loops in float64:\n");
  bool all_right = true;
  for (const td::Device& device : td::devices()) {
    fmt::print("  {} ({}): ", to_string(device), device.name());
    try {
      const double error = largest_error_on(device);
      const bool is_right = error < 1e-5;
      fmt::print("{}, largest error {:.1e}\n", is_right ? "right" : "WRONG", error);
      all_right = all_right && is_right;
    } catch (const td::Error& error) {
      fmt::print("failed: {}\n", error.what());
      all_right = false;
    }
  }
  return all_right ? 0 : 1;
}
