#include "common/model/output_summary.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gpugate {
namespace {

// Stored summaries depend on all of these. The moduli tell 68 billion elements apart.
constexpr std::array<int, 4> kModuli = {509, 511, 512, 513};
constexpr std::array<int, 4> kFirstSums = {0, 509, 1020, 1532};
constexpr int kSums = 2045;
constexpr int kTensorSums = 8;
constexpr int kExamples = 4;  // A tensor's first elements, which follow its sums.

double SignAt(uint64_t index) {
  uint64_t hash = (index + 1) * 0x9e3779b97f4a7c15;
  hash = (hash ^ (hash >> 32U)) * 0xbf58476d1ce4e5b9;
  return 1 - (2 * static_cast<double>(hash >> 63U));
}

int64_t CountOf(const v1::TensorSummary& tensor) {
  // Unsigned, since a summary from a file may hold anything.
  uint64_t count = 1;
  for (const uint64_t length : tensor.shape()) count *= length;
  return static_cast<int64_t>(count % (uint64_t{1} << 48U));
}

int64_t CountOf(const v1::Output& output) {
  int64_t count = 0;
  for (const v1::TensorSummary& tensor : output.tensors()) count += CountOf(tensor);
  return count;
}

std::string NameOf(const v1::TensorSummary& tensor) {
  return tensor.name().empty() ? "the file" : tensor.name();
}

std::string LayoutOf(const v1::TensorSummary& tensor) {
  return absl::StrCat(tensor.name(), tensor.name().empty() ? "" : " ", tensor.type(), " [",
                      absl::StrJoin(tensor.shape(), ", "), "]");
}

// Of the sums from `first` up to `last`: which differs most, and by how much.
std::pair<int, double> LargestDifference(const auto& before, const auto& after, int first,
                                         int last) {
  std::pair<int, double> largest = {first, 0};
  for (int i = first; i < std::min({last, before.size(), after.size()}); ++i) {
    if (std::abs(after[i] - before[i]) > std::abs(largest.second))
      largest = {i, after[i] - before[i]};
  }
  return largest;
}

// Its index in the whole file, and its difference.
std::optional<std::pair<int64_t, double>> ElementThatStandsOut(const v1::Output& before,
                                                               const v1::Output& after) {
  if (CountOf(before) <= kSums) {
    const auto largest = LargestDifference(before.sketch(), after.sketch(), 0, kSums);
    return largest.second == 0 ? std::nullopt : std::optional(std::pair<int64_t, double>(largest));
  }
  int64_t index = 0;
  int64_t step = 1;
  std::array<double, kModuli.size()> differences = {};
  for (size_t i = 0; i < kModuli.size(); ++i) {
    const auto [sum, difference] = LargestDifference(before.sketch(), after.sketch(), kFirstSums[i],
                                                     kFirstSums[i] + kModuli[i]);
    while (index % kModuli[i] != sum - kFirstSums[i]) index += step;
    step *= kModuli[i];
    differences[i] = difference;
  }
  const double mean = std::reduce(differences.begin(), differences.end()) / differences.size();
  // Where many elements differ alike, the largest sums have nothing to do with each other.
  const bool agree = std::ranges::all_of(
      differences, [&](double one) { return std::abs(one - mean) < std::abs(mean) / 20; });
  if (!agree || index >= CountOf(before)) return std::nullopt;
  return std::pair(index, mean * SignAt(index));
}

}  // namespace

void OutputSummariser::BeginTensor(const std::string& name, const std::string& type,
                                   std::span<const int64_t> shape) {
  EndTensor();
  v1::TensorSummary& tensor = *output_.add_tensors();
  tensor.set_name(name);
  tensor.set_type(type);
  tensor.mutable_shape()->Assign(shape.begin(), shape.end());
  sums_.resize(kSums);
  tensor_sums_.assign(kTensorSums, 0);
  examples_.clear();
  tensor_start_ = count_;
  squares_ = 0;
}

void OutputSummariser::Add(std::span<const double> elements) {
  v1::TensorSummary& tensor = *output_.mutable_tensors()->rbegin();
  std::array<int, kModuli.size()> remainders = {};
  for (size_t i = 0; i < kModuli.size(); ++i) remainders[i] = static_cast<int>(count_ % kModuli[i]);
  for (double element : elements) {
    if (!std::isfinite(element)) {
      if (tensor.non_finite() == 0) tensor.set_first_non_finite(count_ - tensor_start_);
      tensor.set_non_finite(tensor.non_finite() + 1);
      element = 0;
    }
    if (count_ < kSums) first_elements_.push_back(element);
    if (count_ - tensor_start_ < kExamples) examples_.push_back(element);
    const double term = SignAt(count_) * element;
    for (size_t i = 0; i < kModuli.size(); ++i) {
      sums_[kFirstSums[i] + remainders[i]] += term;
      if (++remainders[i] == kModuli[i]) remainders[i] = 0;
    }
    tensor_sums_[static_cast<uint64_t>(count_) % kTensorSums] += term;
    squares_ += element * element;
    ++count_;
  }
}

void OutputSummariser::EndTensor() {
  if (output_.tensors().empty()) return;
  v1::TensorSummary& tensor = *output_.mutable_tensors()->rbegin();
  if (tensor.shape().empty()) tensor.add_shape(count_ - tensor_start_);
  tensor.set_norm(std::sqrt(squares_));
  tensor.mutable_sketch()->Assign(tensor_sums_.begin(), tensor_sums_.end());
  tensor.mutable_sketch()->Add(examples_.begin(), examples_.end());
}

v1::Output OutputSummariser::Finish() && {
  EndTensor();
  const std::vector<double>& sketch = count_ <= kSums ? first_elements_ : sums_;
  output_.mutable_sketch()->Assign(sketch.begin(), sketch.end());
  return std::move(output_);
}

std::string DifferenceInLayout(const v1::Output& before, const v1::Output& after) {
  for (int i = 0; i < std::min(before.tensors_size(), after.tensors_size()); ++i) {
    const std::string old = LayoutOf(before.tensors(i));
    const std::string now = LayoutOf(after.tensors(i));
    if (old != now) return absl::StrCat("it has ", now, " where the baseline has ", old);
  }
  if (before.tensors_size() == after.tensors_size()) return "";
  return absl::StrFormat("it has %d tensors, and the baseline has %d", after.tensors_size(),
                         before.tensors_size());
}

double TensorDistance(const v1::Output& before, const v1::Output& after, int tensor) {
  const auto& old = before.tensors(tensor).sketch();
  const auto& now = after.tensors(tensor).sketch();
  double squares = 0;
  for (int i = 0; i < std::min({kTensorSums, old.size(), now.size()}); ++i)
    squares += std::pow(now[i] - old[i], 2);
  return std::sqrt(squares);
}

double LargestDistance(const v1::Output& before, const v1::Output& after) {
  return std::abs(LargestDifference(before.sketch(), after.sketch(), 0, kSums).second);
}

std::string DescribeDifferingElement(const v1::Output& before, const v1::Output& after,
                                     int tensor) {
  if (const auto found = ElementThatStandsOut(before, after)) {
    int64_t index = found->first;
    for (const v1::TensorSummary& own : before.tensors()) {
      if (index < CountOf(own))
        return absl::StrFormat("%s differs by %+.4g", NameElement(own, index), found->second);
      index -= CountOf(own);
    }
  }
  if (tensor >= before.tensors_size()) return "";
  const auto [place, difference] =
      LargestDifference(before.tensors(tensor).sketch(), after.tensors(tensor).sketch(),
                        kTensorSums, kTensorSums + kExamples);
  if (difference == 0) return "";
  return absl::StrFormat("many elements differ, such as %s by %+.4g",
                         NameElement(before.tensors(tensor), place - kTensorSums), difference);
}

std::string NameElement(const v1::TensorSummary& tensor, int64_t index) {
  std::vector<int64_t> indices;
  for (const int64_t length : std::views::reverse(tensor.shape())) {
    indices.insert(indices.begin(), index % std::max<int64_t>(length, 1));
    index /= std::max<int64_t>(length, 1);
  }
  return absl::StrCat("element [", absl::StrJoin(indices, ", "), "] of ", NameOf(tensor));
}

}  // namespace gpugate
