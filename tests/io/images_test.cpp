// The examples' image code. bench/check_resnet.py compares it with timm's.
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb_image_write.h>

#include <array>
#include <vector>

#include "file_fixture.hpp"
#include "image.hpp"

namespace td = treadle;
using namespace std::string_literals;

namespace {

TEST_F(Files, GreyBecomesColourAndTransparencyWhite) {
  const std::array<std::uint8_t, 4> grey_and_alpha{40, 255, 40, 0};
  stbi_write_png((folder / "x.png").c_str(), 2, 1, 2, grey_and_alpha.data(), 0);
  const td::Tensor image = read_image(folder / "x.png");
  EXPECT_EQ(image.shape(), td::Shape({3, 1, 2}));
  EXPECT_EQ(image.to_vector<int>(), std::vector<int>({40, 255, 40, 255, 40, 255}));
  EXPECT_TRUE(refuses<std::runtime_error>("JPEG or PNG", [&] { read_image(write("x", "text")); }));
}

TEST_F(Files, ExifTurnsAJpegUpright) {
  // 16 wide and 8 high, and white only at the top left.
  std::vector<std::uint8_t> pixels(16 * 8);
  pixels[0] = 255;
  stbi_write_jpg((folder / "x.jpg").c_str(), 16, 8, 1, pixels.data(), 100);
  const std::string plain = contents(folder / "x.jpg");
  // Where that corner belongs, counted row by row.
  const std::array<int, 8> corners{0, 15, 127, 112, 0, 7, 127, 120};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const std::string exif = "\xff\xe1\0\x22"s +
                             "Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0"s + orientation +
                             std::string(6, '\0');
    const td::Tensor image = read_image(write("x.jpg", std::string(plain).insert(2, exif)));
    EXPECT_EQ(image.shape()[1], orientation <= 4 ? 8 : 16);
    EXPECT_EQ(td::argmax(image(0)).item(), corners[orientation - 1]) << int{orientation};
  }
}

TEST(Preprocess, KeepsASharpEdgeBlackAndWhite) {
  // The bicubic filter overshoots on both sides of the edge.
  const td::Tensor image = td::zeros({3, 100, 100}, {.device = "cpu"});
  image(td::Ellipsis{}, td::Slice{.start = 50}).assign(255);
  const td::Tensor input = preprocess(image);
  ASSERT_EQ(input.shape(), td::Shape({1, 3, 224, 224}));
  const std::vector<float> red = input(0, 0, 100).to_vector<float>();
  EXPECT_TRUE(std::is_sorted(red.begin(), red.end()));
  EXPECT_NEAR(red.front(), (0 - 0.485) / 0.229, 1e-5);
  EXPECT_NEAR(red.back(), (1 - 0.485) / 0.229, 1e-5);
}

}  // namespace
