// Compares arrays of any size by summaries of a few kilobytes.
//
// Each element, with a sign that depends on its index, is added to one sum for each of four coprime
// moduli: the sum at its index's remainder. The signs make the sums differ by about as much as the
// arrays do, and an element that stands out shows its remainders, which give its index.

#ifndef GPUGATE_COMMON_MODEL_OUTPUT_SUMMARY_H_
#define GPUGATE_COMMON_MODEL_OUTPUT_SUMMARY_H_

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// Fills in an Output's tensors and sketch, from elements that pass through once.
class OutputSummariser {
 public:
  // With no `shape`, the tensor is a row of as many elements as it is given.
  void BeginTensor(const std::string& name, const std::string& type,
                   std::span<const int64_t> shape);
  void Add(std::span<const double> elements);

  // Without a digest.
  v1::Output Finish() &&;

 private:
  void EndTensor();

  v1::Output output_;
  std::vector<double> first_elements_;
  std::vector<double> sums_;
  int64_t count_ = 0;
  int64_t tensor_start_ = 0;
  double squares_ = 0;
  std::vector<double> tensor_sums_;
  std::vector<double> examples_;
};

// Why two outputs cannot be compared element by element. Empty if they can. The functions below
// need outputs that can.
std::string DifferenceInLayout(const v1::Output& before, const v1::Output& after);

// About the root of the sum of the squares of one tensor's differences.
double TensorDistance(const v1::Output& before, const v1::Output& after, int tensor);

// About the largest difference in any one element, if few of them differ.
double LargestDistance(const v1::Output& before, const v1::Output& after);

// "element [3, 17] of logits differs by +0.25". That is the element which stands out, if one does,
// and otherwise an example from `tensor`. Empty if none is known to differ.
std::string DescribeDifferingElement(const v1::Output& before, const v1::Output& after, int tensor);

// "element [3, 17] of logits".
std::string NameElement(const v1::TensorSummary& tensor, int64_t index);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_OUTPUT_SUMMARY_H_
