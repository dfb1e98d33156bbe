// NamedTensors, and the options of load_all and save_all, as C++ spells them.
#include <algorithm>
#include <map>
#include <vector>

#include "file_fixture.hpp"

namespace td = treadle;

namespace {

using Texts = std::vector<std::string>;
using SortedTensors = std::map<std::string, td::Tensor>;

template <class Map>
Texts names_of(const Map& map) {
  Texts names;
  for (const auto& [name, value] : map) names.push_back(name);
  return names;
}

TEST(NamedTensors, KeepTheOrderOfAdding) {
  td::NamedTensors all{{"w", td::tensor(1)}, {"b", td::tensor(2)}};
  const td::Tensor& first = all.at("w");
  all["z"] = td::tensor(3);
  EXPECT_TRUE(all.emplace("a", td::tensor(4)).second);
  EXPECT_FALSE(all.insert({"w", td::tensor(5)}).second);
  EXPECT_FALSE(all.insert_or_assign("z", td::tensor(6)).second);
  EXPECT_EQ(all.erase("b"), 1U);
  EXPECT_EQ(all.erase("b"), 0U);
  td::NamedTensors more{{"a", td::tensor(7)}, {"b", td::tensor(8)}};
  all.merge(more);
  EXPECT_EQ(names_of(all), Texts({"w", "z", "a", "b"}));
  EXPECT_EQ(names_of(more), Texts({"a"}));
  EXPECT_EQ(first.item(), 1);
  EXPECT_EQ(all.find("z")->second.item(), 6);
  EXPECT_EQ(all.at("b").item(), 8);
  EXPECT_EQ(all.erase(all.find("z"))->first, "a");
  EXPECT_TRUE(all.find("z") == all.end());
  EXPECT_THROW(all.at("z"), std::out_of_range);
  EXPECT_THROW((td::NamedTensors{{"w", first}, {"w", first}}), td::ArgumentError);
}

TEST(NamedTensors, CopiesOutliveTheirSource) {
  td::NamedTensors all{{"w", td::tensor(1)}, {"b", td::tensor(2)}};
  td::NamedTensors copy, inserted;
  copy = all;
  std::copy(all.begin(), all.end(), std::inserter(inserted, inserted.begin()));
  all.clear();
  const td::NamedTensors moved = std::move(copy);
  EXPECT_FALSE(all.contains("w"));
  EXPECT_EQ(names_of(moved), Texts({"w", "b"}));
  EXPECT_EQ(names_of(inserted), Texts({"w", "b"}));
  EXPECT_EQ(moved.at("b").item(), 2);
}

TEST_F(Files, AStandardMapIsSavedAndLoaded) {
  const auto path = folder / "x.npz";
  SortedTensors sorted{{"w", td::tensor(1)}, {"b", td::tensor(2)}};
  td::save_all(path, sorted);
  const SortedTensors loaded = td::load_all(path, {});
  EXPECT_EQ(loaded.at("b").item(), 2);
  td::save_all(path, {});
  sorted = td::load_all(path);
  EXPECT_TRUE(sorted.empty());
}

TEST_F(Files, OrderMetadataNamesAndType) {
  for (const char* name : {"x.npz", "x.safetensors"}) {
    const auto path = folder / name;
    td::save_all(path, {{"w", td::tensor(1.5f)}, {"n", td::tensor(7)}, {"b", td::tensor(2.0f)}},
                 {.metadata = {{"format", "pt"}, {"epoch", "3"}}});
    EXPECT_EQ(names_of(td::load_all(path)), Texts({"w", "n", "b"}));
    const td::Metadata metadata = td::load_metadata(path);
    EXPECT_EQ(names_of(metadata), Texts({"format", "epoch"}));
    EXPECT_EQ(metadata.at("epoch"), "3");
    EXPECT_TRUE(td::load_all(path, {}, {.names = Texts()}).empty());
    for (const td::Device& device : td::devices()) {
      const auto part = td::load_all(path, device, {.names = {"n", "w"}, .dtype = td::float16});
      EXPECT_EQ(names_of(part), Texts({"n", "w"}));
      EXPECT_EQ(part.at("w").device(), device);
      EXPECT_EQ(part.at("w").dtype(), td::float16);
      EXPECT_EQ(part.at("w").item(), 1.5);
      EXPECT_EQ(part.at("n").dtype(), td::tensor(7).dtype());
    }
  }
}

TEST_F(Files, AnOptimizerResumesOnEveryDevice) {
  const auto path = folder / "state.safetensors";
  const td::SGD saved({td::zeros(2, {.requires_grad = true})}, {.momentum = 0.5});
  saved.state().at("momentum_buffer.0").assign(td::tensor({4.0f, 8.0f}));
  td::save_all(path, saved.state());
  for (const td::Device& device : td::devices()) {
    SCOPED_TRACE(to_string(device));
    const td::Tensor w = td::zeros(2, {.device = device, .requires_grad = true});
    const td::SGD optimizer({w}, {.lr = 1, .momentum = 0.5});
    const auto step = td::compile([&](const td::Tensor& x) {
      td::sum(w * x).backward();
      optimizer.step();
      optimizer.zero_grad();
    });
    const td::Tensor gradient = td::ones(2, {.device = device});
    step(gradient);
    optimizer.load_state(td::load_all(path, "cpu"));
    EXPECT_THROW(optimizer.load_state({{"momentum_buffer.0", td::ones(1)}}), td::ShapeError);
    step(gradient);
    EXPECT_EQ(w.to_vector<float>(), std::vector<float>({-1 - (2 + 1), -1 - (4 + 1)}));
  }
}

}  // namespace
