// A convolution, a contraction and a Fourier transform are each a product of two matrices, if those
// are read from their tensors in the right way. One verifier then serves them all.

#ifndef GPUGATE_KERNELS_PRODUCTS_FACTOR_H_
#define GPUGATE_KERNELS_PRODUCTS_FACTOR_H_

#include <cmath>
#include <cstddef>
#include <cstdint>

#include <cuda_runtime_api.h>

#include "kernels/data/random.h"

namespace gpugate {

// A batch of images under a square filter, with a stride of one.
struct Images {
  static constexpr unsigned kFilter = 3;
  static constexpr unsigned kTaps = kFilter * kFilter;

  unsigned count = 0;
  unsigned channels = 0;
  unsigned height = 0;
  unsigned width = 0;
  unsigned padding = 1;
  // Stored as channel, image, row, column: one volume, whose slices are the images. Otherwise as
  // image, row, column, channel.
  bool is_volume = false;

  __host__ __device__ unsigned OutHeight() const { return height + (2 * padding) - kFilter + 1; }
  __host__ __device__ unsigned OutWidth() const { return width + (2 * padding) - kFilter + 1; }
  size_t Positions() const { return size_t{count} * OutHeight() * OutWidth(); }
  size_t Elements() const { return size_t{count} * channels * height * width; }
};

// A matrix whose elements are worked out from `values`, and never read from memory.
struct Factor {
  enum class Form {
    kRows,             // Rows of `length`, one after the other.
    kSwappedModes,     // The same, but each row is a square that is stored transposed.
    kBlockDiagonal,    // The same, but each `side` rows lie to the right of those before.
    kPatches,          // A row is what the filter covers at one position of `images`.
    kBackwardFilter,   // A filter turned about its centre, with its channels exchanged.
    kDepthwiseFilter,  // A filter that takes each channel to itself alone.
    kFourier,          // The transform of `length` / 2 complex numbers. It has no tensor.
  };

  Form form = Form::kRows;
  unsigned length = 0;
  unsigned side = 0;  // Of kSwappedModes' square, or of kBlockDiagonal's blocks.
  Images images;
  bool transposed = false;
  size_t stored = 0;  // The elements of its tensor.
  RandomArray values;

  __host__ __device__ double operator()(unsigned row, unsigned column) const {
    const unsigned i = transposed ? column : row;
    const unsigned j = transposed ? row : column;
    const unsigned channels = images.channels;
    switch (form) {
      case Form::kRows:
        return values[(size_t{i} * length) + j];
      case Form::kSwappedModes:
        return values[(size_t{i} * length) + (size_t{j % side} * side) + (j / side)];
      case Form::kBlockDiagonal:
        return j / length == i / side ? values[(size_t{i} * length) + (j % length)] : 0;
      case Form::kPatches:
        return Patch(i, j);
      case Form::kBackwardFilter: {
        const size_t tap = Images::kTaps - 1 - (j / channels);
        return values[(((size_t{j % channels} * Images::kTaps) + tap) * channels) + i];
      }
      case Form::kDepthwiseFilter:
        return j % channels == i ? values[(size_t{i} * Images::kTaps) + (j / channels)] : 0;
      default:
        return Fourier(i, j);
    }
  }

  // `term` counts in the order in which the filter is stored.
  __host__ __device__ double Patch(unsigned position, unsigned term) const {
    const unsigned channel = images.is_volume ? term / Images::kTaps : term % images.channels;
    const unsigned tap = images.is_volume ? term % Images::kTaps : term / images.channels;
    const unsigned line = position / images.OutWidth();
    // In the padding, these wrap round to large numbers.
    const unsigned x = (position % images.OutWidth()) + (tap % Images::kFilter) - images.padding;
    const unsigned y = (line % images.OutHeight()) + (tap / Images::kFilter) - images.padding;
    if (x >= images.width || y >= images.height) return 0;
    const size_t area = size_t{images.height} * images.width;
    const size_t pixel = ((line / images.OutHeight()) * area) + (size_t{y} * images.width) + x;
    return values[images.is_volume ? (channel * area * images.count) + pixel
                                   : (pixel * images.channels) + channel];
  }

  // Even rows and columns are real parts, and odd ones imaginary.
  __host__ __device__ double Fourier(unsigned i, unsigned j) const {
    constexpr double kTurn = 6.283185307179586;
    const unsigned points = length / 2;
    const double angle = kTurn * ((i / 2) * (j / 2) % points) / points;
    if (i % 2 == j % 2) return cos(angle);
    return i % 2 == 0 ? sin(angle) : -sin(angle);
  }
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_PRODUCTS_FACTOR_H_
