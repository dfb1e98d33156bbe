// What the files that write the case list share.
#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "cases/case.hpp"
#include "reference/reference.hpp"
#include "treadle/treadle.hpp"

namespace treadle::cases {

namespace ref = reference;
using enum Layout;

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline constexpr std::array all_types = detail::all_dtypes;
inline constexpr std::array number_types{float32, float64, float16, bfloat16, int32,  int64,
                                         uint8,   int8,    int16,   uint16,   uint32, uint64};
inline constexpr std::array float_types{float32, float64, float16, bfloat16};
static_assert(number_types.size() == all_types.size() - 1, "a type is missing from number_types");
static_assert(std::ssize(float_types) == std::ranges::count_if(all_types, detail::is_float),
              "a type is missing from float_types");
inline constexpr std::array view_layouts{transposed, column_major, channels_last, stepped,
                                         reversed,   offset,       padded,        broadcast};

inline bool is_one_of(DType dtype, std::initializer_list<DType> types) {
  return std::find(types.begin(), types.end(), dtype) != types.end();
}

inline Shape rank_16_shape() { return {2, 1, 2, 2, 1, 3, 2, 1, 2, 2, 1, 2, 2, 1, 2, 3}; }

struct CaseList {
  std::vector<Case> cases;
  std::vector<GradientCase> gradients;

  Case& add(std::string operation, std::string variant, std::vector<Input> inputs, Call call,
            Reference reference, Tolerance tolerance = {});
};

void add_elementwise_cases(CaseList& list);
void add_maths_cases(CaseList& list);
void add_axis_cases(CaseList& list);
void add_layout_cases(CaseList& list);
void add_array_cases(CaseList& list);
void add_indexing_cases(CaseList& list);
void add_sorting_cases(CaseList& list);
void add_attention_cases(CaseList& list);
void add_product_cases(CaseList& list);
void add_network_cases(CaseList& list);
void add_layer_cases(CaseList& list);
void add_resampling_cases(CaseList& list);
void add_quantized_cases(CaseList& list);

}  // namespace treadle::cases
