#include "common/model/verdict_parts.h"

#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "google/protobuf/util/field_mask_util.h"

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
  using google::protobuf::util::FieldMaskUtil;
  google::protobuf::FieldMask mask;
  for (int i = 0; i < v1::Verdict::descriptor()->field_count(); ++i) {
    const FieldDescriptor& field = *v1::Verdict::descriptor()->field(i);
    if (!IsListOfMessages(field)) mask.add_paths(field.name());
  }
  v1::Verdict head;
  FieldMaskUtil::MergeMessageTo(verdict, mask, {}, &head);
  return head;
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

void SplitVerdict(const v1::Verdict& verdict, absl::FunctionRef<void(const v1::Verdict&)> use) {
  const google::protobuf::Reflection& reflection = *v1::Verdict::GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(verdict, &fields);
  v1::Verdict part = HeadOf(verdict);
  size_t bytes = part.ByteSizeLong();
  for (const FieldDescriptor* field : fields) {
    for (int i = 0; IsListOfMessages(*field) && i < reflection.FieldSize(verdict, field); ++i) {
      const google::protobuf::Message& item = reflection.GetRepeatedMessage(verdict, field, i);
      const size_t size = item.ByteSizeLong();
      if (bytes + size > kLargestPart) {
        use(part);
        part.Clear();
        bytes = 0;
      }
      reflection.AddMessage(&part, field)->CopyFrom(item);
      bytes += size;
    }
  }
  use(part);
}

}  // namespace gpugate
