#ifndef GPUGATE_COMMON_BASE_MEDIAN_H_
#define GPUGATE_COMMON_BASE_MEDIAN_H_

#include <span>

namespace gpugate {

// `values` must not be empty.
double Median(std::span<const double> values);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_MEDIAN_H_
