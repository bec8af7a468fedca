#include "common/model/verdict_parts.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "common/base/compression.h"
#include "common/base/message_fields.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "google/protobuf/io/coded_stream.h"

namespace gpugate {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::RepeatedPtrField;

// gRPC's clients take 4 MB unless they are told otherwise.
constexpr size_t kLargestPart = size_t{2} << 20U;
// As many as a report names in one row.
constexpr int kPlacesNamed = 3;
constexpr int kMostOfAKind = 100;

bool IsListOfMessages(const FieldDescriptor& field) {
  return field.is_repeated() && !field.is_map() && field.message_type() != nullptr;
}

// The verdict without its lists of messages, which are what grows.
v1::Verdict HeadOf(const v1::Verdict& verdict) {
  v1::Verdict head;
  CopyFieldsExcept(IsListOfMessages, verdict, head);
  return head;
}

// One of the messages in those lists.
struct ListItem {
  uint32_t field = 0;
  const google::protobuf::Message* message = nullptr;
};

std::vector<ListItem> ItemsOf(const v1::Verdict& verdict) {
  const google::protobuf::Reflection& reflection = *v1::Verdict::GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(verdict, &fields);
  std::vector<ListItem> items;
  for (const FieldDescriptor* field : fields) {
    const int count = IsListOfMessages(*field) ? reflection.FieldSize(verdict, field) : 0;
    for (int i = 0; i < count; ++i)
      items.emplace_back(field->number(), &reflection.GetRepeatedMessage(verdict, field, i));
  }
  return items;
}

// Writes each after `part` as the field that it is. Copying them into a verdict first would take
// three times as long.
std::vector<std::string> CompressItems(std::string part, std::span<const ListItem> items) {
  using google::protobuf::io::CodedOutputStream;
  std::vector<std::string> parts;
  for (const auto& [field, message] : items) {
    constexpr uint32_t kLengthDelimited = 2;
    const uint32_t tag = (field << 3U) | kLengthDelimited;
    const size_t size = message->ByteSizeLong();
    if (!part.empty() && part.size() + size > kLargestPart)
      parts.push_back(Compress(std::exchange(part, "")));
    std::array<uint8_t, 16> lead = {};
    part.append(lead.data(), CodedOutputStream::WriteVarint64ToArray(
                                 size, CodedOutputStream::WriteTagToArray(tag, lead.data())));
    part.resize(part.size() + size);
    auto* const end = reinterpret_cast<uint8_t*>(part.data()) + part.size();
    CHECK(message->SerializeWithCachedSizesToArray(end - size) == end);
  }
  parts.push_back(Compress(part));
  return parts;
}

class VerdictSummariser {
 public:
  explicit VerdictSummariser(const v1::Verdict& whole) : whole_(whole), summary_(HeadOf(whole)) {}

  v1::Verdict Summarise() && {
    SayHowFarItReaches();
    Keep("comparisons", whole_.comparisons(), *summary_.mutable_comparisons());
    Keep("face_values", whole_.face_values(), *summary_.mutable_face_values());
    Keep("failures", whole_.failures(), *summary_.mutable_failures());
    Keep("missing_evidence", whole_.missing_evidence(), *summary_.mutable_missing_evidence());
    Keep("not_covered", whole_.not_covered(), *summary_.mutable_not_covered());
    Keep("caveats", whole_.caveats(), *summary_.mutable_caveats());
    Keep("answers", whole_.answers(), *summary_.mutable_answers());
    Keep("stack_changes", whole_.stack_changes(), *summary_.mutable_stack_changes());
    Keep("other_changes", whole_.other_changes(), *summary_.mutable_other_changes());
    if (whole_.has_qualification()) {
      summary_.mutable_qualification()->clear_expectations();
      Keep("expectations", whole_.qualification().expectations(),
           *summary_.mutable_qualification()->mutable_expectations());
    }
    for (v1::Comparison& comparison : *summary_.mutable_comparisons()) {
      comparison.clear_node_slowdowns();
      comparison.clear_control_slowdowns();
    }
    for (auto* changes : {summary_.mutable_stack_changes(), summary_.mutable_other_changes()}) {
      for (v1::Change& change : *changes) {
        // A few of its nodes would be read as all of them.
        if (change.nodes_size() > kMostOfAKind) change.clear_nodes();
      }
    }
    return std::move(summary_);
  }

 private:
  void SayHowFarItReaches() {
    absl::flat_hash_set<std::string_view> slower;
    absl::flat_hash_set<std::string_view> failed;
    for (const v1::Comparison& one : whole_.comparisons()) {
      if (one.assessment() == v1::ASSESSMENT_REGRESSED) slower.insert(one.subject().node());
    }
    for (const v1::Remark& failure : whole_.failures()) failed.insert(failure.subject().node());
    slower.erase("");
    failed.erase("");
    v1::Remark& caveat = *summary_.add_caveats();
    caveat.set_kind("summary");
    caveat.set_message(absl::StrCat(
        "Regressions are certain on ", Counted(slower.size(), "node"),
        ", and there are failures on ", failed.size(),
        ". This summary names only a few of the worst places; --format json has them all."));
  }

  template <typename Item>
  void Keep(const char* name, const RepeatedPtrField<Item>& all, RepeatedPtrField<Item>& kept) {
    counts_.clear();
    int& omitted = (*summary_.mutable_omitted())[name];
    for (const Item& item : all) {
      if (HasRoomFor(item)) {
        *kept.Add() = item;
      } else {
        ++omitted;
      }
    }
  }

  bool HasRoom(int most, const auto&... kind) {
    key_.clear();
    (absl::StrAppend(&key_, kind, "\n"), ...);
    return ++counts_[key_] <= most;
  }

  bool HasRoomFor(const v1::Comparison& one) {
    const v1::Subject& subject = one.subject();
    return (subject.node().empty() && subject.gpus().empty()) ||
           HasRoom(kPlacesNamed, one.benchmark().name(), subject.model(), subject.stack(),
                   one.assessment());
  }
  bool HasRoomFor(const v1::Remark& remark) {
    return HasRoom(kPlacesNamed, remark.kind(), remark.benchmark()) &&
           HasRoom(kMostOfAKind, remark.kind());
  }
  bool HasRoomFor(const v1::Answer& answer) {
    return HasRoom(kPlacesNamed, answer.benchmark(), answer.finding());
  }
  bool HasRoomFor(const v1::Change& change) { return HasRoom(kMostOfAKind, change.name()); }
  bool HasRoomFor(const v1::Expectation& one) {
    return HasRoom(kPlacesNamed, one.benchmark().name());
  }

  const v1::Verdict& whole_;
  v1::Verdict summary_;
  absl::flat_hash_map<std::string, int> counts_;
  std::string key_;
};

}  // namespace

bool IsLarge(const v1::Verdict& verdict) {
  // So many are surely too large, and adding up their sizes would take a while.
  constexpr int kMostComparisons = kLargestPart / 64;
  return !IsSummary(verdict) &&
         (verdict.comparisons_size() > kMostComparisons || verdict.ByteSizeLong() > kLargestPart);
}

v1::Verdict SummariseVerdict(const v1::Verdict& verdict) {
  return VerdictSummariser(verdict).Summarise();
}

std::vector<std::string> CompressInParts(const v1::Verdict& verdict) {
  constexpr size_t kItemsInABlock = 4096;
  const std::vector<ListItem> items = ItemsOf(verdict);
  std::vector<std::vector<std::string>> blocks(1 + (items.size() / kItemsInABlock));
  ParallelFor(blocks.size(), blocks.size(), [&](size_t i) {
    const std::span rest = std::span(items).subspan(i * kItemsInABlock);
    blocks[i] = CompressItems(i == 0 ? HeadOf(verdict).SerializeAsString() : "",
                              rest.first(std::min(rest.size(), kItemsInABlock)));
  });
  std::vector<std::string> parts;
  for (std::vector<std::string>& block : blocks)
    std::ranges::move(block, std::back_inserter(parts));
  return parts;
}

}  // namespace gpugate
