// Resizing, sampling at a grid, and pixel_shuffle.
#include "cases/case_helpers.hpp"
#include "cases/case_list.hpp"
#include "reference/layers.hpp"

namespace treadle::cases {
namespace {

std::string mode_word(std::string mode) {
  std::replace(mode.begin(), mode.end(), '-', '_');
  return mode;
}

void add_interpolate_cases(CaseList& list) {
  const auto add = [&](const char* variant, const Input& x,
                       const InterpolateOptions& options) -> Case& {
    return list.add(
        "interpolate", mode_word(options.mode) + variant, {x},
        [=](const Arguments& a) { return interpolate(a[0], with_out(options, a)); },
        [=](const Arrays& a) { return ref::interpolate(a[0], options); },
        {options.mode.starts_with("nearest") ? 0.0 : 4.0});
  };
  const Shape image{2, 5, 13, 22};
  const Shape deep{2, 20, 9, 11};
  const Shape volume{2, 3, 5, 6, 7};
  const InterpolateOptions doubling{.scale_factor = {2}, .mode = "bilinear"};
  const InterpolateOptions shrinking{.size = {7, 13}, .mode = "bilinear"};
  for (const DType dtype : float_types) {
    skip_in_software(add("_up", {image, dtype}, doubling), dtype == bfloat16)
        .core_if(dtype == float32);
  }
  add("_up", {deep, float32, channels_last}, doubling).into(channels_last);
  skip_in_software(add("_down", {image}, shrinking)).core_if(false);
  add("_antialiased", {{1, 3, 40, 70}}, {.size = {9, 13}, .mode = "bicubic", .antialias = true});
  add("", {volume}, {.size = {7, 4, 9}, .mode = "trilinear"}).core_if(false);
  // Each weight is exact, so that a half rounds alike everywhere.
  add("_up", {{1, 3, 9, 10}, uint8, channels_last, {.all_bits = true}},
      {.scale_factor = {2}, .mode = "bicubic"})
      .into(channels_last)
      .core_if(false);
  // An input with a weight of 0 must not reach an output.
  const Values infinities{.sprinkle = {inf}, .rarity = 20};
  add("_infinite", {image, float32, packed, infinities},
      {.size = {25, 43}, .mode = "bilinear", .align_corners = true})
      .core_if(false);

  // These need no other part of the GPU's kernel.
  const std::size_t first_heavy = list.cases.size();
  for (const char* mode : {"nearest", "nearest-exact", "area"}) {
    add("", {image}, {.size = {46, 9}, .mode = mode});
    add("", {{2, 3, 50}}, {.scale_factor = {1.1}, .mode = mode}).core_if(false);
    add("", {volume, float16, channels_last}, {.size = {3, 12, 8}, .mode = mode}).core_if(false);
  }
  add("_infinite", {image, float32, packed, infinities}, {.scale_factor = {3}});
  add("", {image, uint8, packed, {.all_bits = true}}, {.size = 17}).core_if(false);
  for (const Layout layout : view_layouts) {
    const Layout out = layout == broadcast ? packed : layout;
    add("_views_up", {deep, float32, layout}, doubling).into(out).core_if(false);
    add("_views_down", {deep, float32, layout}, {.size = {4, 7}, .mode = "bilinear"})
        .into(out)
        .core_if(false);
  }
  for (const char* mode : {"bilinear", "bicubic"}) {
    add("_corners", {image}, {.size = {20, 9}, .mode = mode, .align_corners = true});
    add("_factor", {image}, {.scale_factor = {0.7, 1.7}, .mode = mode});
    add("_recomputed", {image},
        {.scale_factor = {0.7, 1.7}, .mode = mode, .recompute_scale_factor = true});
    add("_to_one", {image}, {.size = 1, .mode = mode, .align_corners = true}).core_if(false);
    add("_from_one", {{2, 3, 1, 1}}, {.size = {3, 40}, .mode = mode}).core_if(false);
    add("_antialiased", {{1, 3, 90, 400}, float32, channels_last},
        {.size = {100, 3}, .mode = mode, .antialias = true})
        .into(channels_last);
  }
  add("_many_tiles", {{1, 1, 40, 1300}}, {.size = {35, 2100}, .mode = "bilinear"});
  add("_many_tiles", {{1, 3, 20, 900}, float32, channels_last},
      {.size = {45, 800}, .mode = "bilinear"});
  add("", {volume, float32, channels_last},
      {.size = {2, 13, 3}, .mode = "trilinear", .align_corners = true});
  // In float32, these positions would be off by a hundredth of a pixel.
  add("_long", {{1, 1, 200003}}, {.size = 70001, .mode = "linear"});
  add("_empty", {{0, 3, 4, 5}}, doubling);
  for (std::size_t i = first_heavy; i < list.cases.size(); ++i) skip_in_software(list.cases[i]);
}

void add_grid_sample_cases(CaseList& list) {
  const auto add = [&](const Input& x, const Shape& points,
                       const GridSampleOptions& options) -> Case& {
    // Sixteenths give exact positions, which may lie halfway between two pixels or on a border.
    Values sixteenths;
    for (int i = 0; i < 101; ++i)
      sixteenths.cycle.push_back((i * 37 % 101 - 50) / (i % 3 == 0 ? 16.0 : 32.0));
    return list.add(
        "grid_sample",
        options.mode + "_" + options.padding_mode + (options.align_corners ? "_corners" : ""),
        {x, {points, x.dtype, x.layout, sixteenths}},
        [=](const Arguments& a) { return grid_sample(a[0], a[1], with_out(options, a)); },
        [=](const Arrays& a) { return ref::grid_sample(a[0], a[1], options); }, {8});
  };
  const Shape image{2, 3, 6, 9};
  const Shape points{2, 7, 8, 2};
  for (const char* padding : {"zeros", "border", "reflection"}) {
    for (const char* mode : {"bilinear", "nearest", "bicubic"}) {
      add({image}, points, {mode, padding, false});
      add({image}, points, {mode, padding, true}).core_if(false);
    }
    add({{2, 3, 4, 1, 5}}, {2, 3, 4, 5, 3}, {"bilinear", padding, true}).core_if(false);
  }
  for (const DType dtype : {float64, float16, bfloat16})
    add({image, dtype}, points, {}).core_if(false);
  add({image, float32, channels_last}, points, {}).into(channels_last);
  add({image, float32, reversed, {.sprinkle = {not_a_number}}}, points, {"nearest"}).core_if(false);
  add({{2, 3, 4, 6, 5}}, {2, 3, 4, 5, 3}, {});
  add({image}, {2, 0, 8, 2}, {});
}

void add_pixel_shuffle_cases(CaseList& list) {
  const auto add = [&](const Input& x, std::int64_t factor) -> Case& {
    return list.add(
        "pixel_shuffle", "", {x},
        [=](const Arguments& a) { return pixel_shuffle(a[0], factor, {a.out}); },
        [=](const Arrays& a) { return ref::pixel_shuffle(a[0], factor); });
  };
  for (const DType dtype : all_types) add({{2, 12, 5, 7}, dtype}, 2).core_if(dtype == float32);
  add({{18, 5, 7}, float32, reversed}, 3);
  add({{2, 18, 5, 7}, float32, channels_last}, 3);
}

}  // namespace

void add_resampling_cases(CaseList& list) {
  add_interpolate_cases(list);
  add_grid_sample_cases(list);
  add_pixel_shuffle_cases(list);
}

}  // namespace treadle::cases
