#include "common/model/collective_names.h"

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace gpugate {
namespace {

constexpr std::array<std::string_view, 4> kSizeUnits = {"B", "KiB", "MiB", "GiB"};
constexpr uint64_t kLargestSize = uint64_t{1} << 40U;
// From here on the links set the time, and not the host or the latency.
constexpr uint64_t kLargeMessage = uint64_t{64} << 20U;

template <typename Enum, size_t kCount>
std::optional<Enum> Lookup(const std::array<std::string_view, kCount>& names,
                           std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

std::string SizeName(uint64_t bytes) {
  size_t unit = 0;
  for (; unit + 1 < kSizeUnits.size() && bytes > 0 && bytes % 1024 == 0; ++unit) bytes /= 1024;
  return absl::StrCat(bytes, kSizeUnits[unit]);
}

// Zero if it is not a size.
uint64_t ParseSize(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::optional<unsigned> unit = Lookup<unsigned>(kSizeUnits, text.substr(digits));
  uint64_t count = 0;
  if (!unit || !absl::SimpleAtoi(text.substr(0, digits), &count)) return 0;
  return count <= kLargestSize >> (10 * *unit) ? count << (10 * *unit) : 0;
}

}  // namespace

std::string_view NameOf(Collective::Pattern pattern) {
  return kPatternNames[static_cast<size_t>(pattern)];
}

std::string_view NameOf(Collective::Element element) {
  return kElementNames[static_cast<size_t>(element)];
}

std::string_view NameOf(Collective::Operator op) { return kOperatorNames[static_cast<size_t>(op)]; }

std::optional<Collective::Pattern> ParsePattern(std::string_view name) {
  return Lookup<Collective::Pattern>(kPatternNames, name);
}

std::optional<Collective::Element> ParseElement(std::string_view name) {
  return Lookup<Collective::Element>(kElementNames, name);
}

std::optional<Collective::Operator> ParseOperator(std::string_view name) {
  return Lookup<Collective::Operator>(kOperatorNames, name);
}

std::string NameOf(const Collective& collective) {
  std::string name =
      absl::StrCat("nccl/", NameOf(collective.pattern), "/", SizeName(collective.bytes));
  if (collective.element != Collective::Element::kFloat) {
    absl::StrAppend(&name, "/", NameOf(collective.element));
  }
  if (collective.Reduces() && collective.op != Collective::Operator::kSum) {
    absl::StrAppend(&name, "/", NameOf(collective.op));
  }
  if (collective.HasRoot() && collective.root != 0) {
    absl::StrAppend(&name, "/root", collective.root);
  }
  if (collective.in_place) name += "/in_place";
  return name;
}

std::optional<Collective> ParseCollective(std::string_view name) {
  if (!name.starts_with("nccl/")) return std::nullopt;
  const std::vector<std::string_view> words = absl::StrSplit(name, '/');
  const std::optional<Collective::Pattern> pattern = ParsePattern(words[1]);
  if (!pattern || words.size() < 3) return std::nullopt;
  Collective collective = {.pattern = *pattern, .bytes = ParseSize(words[2])};
  for (size_t i = 3; i < words.size(); ++i) {
    std::string_view word = words[i];
    collective.element = ParseElement(word).value_or(collective.element);
    collective.op = ParseOperator(word).value_or(collective.op);
    collective.in_place |= word == "in_place";
    if (absl::ConsumePrefix(&word, "root") && !absl::SimpleAtoi(word, &collective.root)) {
      return std::nullopt;
    }
  }
  const bool runnable = collective.bytes > 0 && collective.bytes % collective.ElementBytes() == 0 &&
                        collective.root >= 0 && (!collective.in_place || collective.CanBeInPlace());
  if (!runnable || NameOf(collective) != name) return std::nullopt;
  return collective;
}

v1::CatalogueEntry Describe(const Collective& collective) {
  const bool large = collective.bytes >= kLargeMessage;
  v1::CatalogueEntry entry;
  entry.set_scope(v1::SCOPE_COLLECTIVE);
  entry.set_description(absl::StrCat(
      collective.in_place ? "In-place " : "Out-of-place ", NameOf(collective.element), " ",
      collective.Reduces() ? NameOf(collective.op) : "copy", " over the group's GPUs"));
  v1::Benchmark& benchmark = *entry.mutable_benchmark();
  benchmark.set_name(NameOf(collective));
  benchmark.set_unit("s");
  benchmark.set_better(v1::BETTER_LOWER);
  benchmark.set_bound(large ? v1::BOUND_GPU : v1::BOUND_HOST);
  benchmark.set_tolerance(large ? 0.05 : 0.50);
  entry.set_paired_tolerance(large ? 0.02 : 0.20);
  benchmark.set_revision(1);
  benchmark.set_component("nccl");
  return entry;
}

double AlgorithmBandwidth(const Collective& collective, int ranks, double seconds) {
  return static_cast<double>(collective.BytesMoved(ranks)) / seconds;
}

double BusBandwidth(const Collective& collective, int ranks, double seconds) {
  const double others = (ranks - 1.0) / ranks;
  double factor = collective.IsSharded() ? others : 1;
  if (collective.pattern == Collective::Pattern::kAllReduce) factor = 2 * others;
  return factor * AlgorithmBandwidth(collective, ranks, seconds);
}

}  // namespace gpugate
