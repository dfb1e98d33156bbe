#pragma once

#include <string>
#include <treadle/treadle.hpp>

/// A JPEG or PNG as float32 from 0 to 255, of shape (3, height, width), on the CPU. It is turned
/// upright by a JPEG's Exif data, and what is transparent becomes white.
treadle::Tensor read_image(const std::string& path);

/// Resizes, crops and normalises an image to (1, 3, 224, 224), as timm does for its a1_in1k
/// ResNets.
treadle::Tensor preprocess(const treadle::Tensor& image);
