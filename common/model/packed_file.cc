#include "common/model/packed_file.h"

#include <algorithm>
#include <fstream>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/base/files.h"
#include "common/model/packed_trial.h"
#include "common/model/results.h"
#include "google/protobuf/io/zero_copy_stream_impl.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "gpugate/packed/v1/packed.pb.h"

namespace gpugate {
namespace {

using packed::v1::Record;

constexpr std::string_view kFormatName = "gpugate packed trials ";
constexpr std::string_view kFirstLine = "gpugate packed trials 1\n";

absl::Status BadExport(const std::filesystem::path& file, std::string_view how) {
  return absl::InvalidArgumentError(absl::StrCat(file.string(), ": the packed export ", how));
}

absl::Status ReadRecords(const std::filesystem::path& file,
                         absl::FunctionRef<absl::Status(Record&)> use) {
  ASSIGN_OR_RETURN(const std::string first_line, ReadFile(file, kFirstLine.size()));
  if (first_line != kFirstLine)
    return BadExport(file, "is from a newer gpugate, or was altered as if it were text");
  std::ifstream in(file, std::ios::binary);
  in.ignore(kFirstLine.size());
  google::protobuf::io::IstreamInputStream stream(&in);
  bool is_at_end = false;
  for (Record record;
       google::protobuf::util::ParseDelimitedFromZeroCopyStream(&record, &stream, nullptr);
       record.Clear()) {
    if (!record.is_end()) {
      RETURN_IF_ERROR(use(record));
      continue;
    }
    google::protobuf::util::ParseDelimitedFromZeroCopyStream(&record, &stream, &is_at_end);
    return is_at_end ? absl::OkStatus()
                     : BadExport(file,
                                 "has more after its end; put several exports in a folder, and do "
                                 "not join them");
  }
  return BadExport(file, "is cut short or damaged");
}

}  // namespace

PackedFileWriter::PackedFileWriter(std::ostream& out) : out_(out) { out_ << kFirstLine; }

void PackedFileWriter::Write(const v1::Trial& trial) {
  PackedTrial packed = Pack(trial, Precision::kExact);
  const auto [number, is_new] =
      layout_numbers_.try_emplace(packed.layout_digest, layout_numbers_.size());
  Record record;
  record.set_layout_number(number->second);
  if (is_new) record.set_layout(std::move(packed.layout));
  record.set_summary(std::move(packed.summary));
  record.set_samples(std::move(packed.samples));
  google::protobuf::util::SerializeDelimitedToOstream(record, &out_);
}

void PackedFileWriter::Finish() {
  Record record;
  record.set_is_end(true);
  google::protobuf::util::SerializeDelimitedToOstream(record, &out_);
}

bool IsPackedFile(const std::filesystem::path& file) {
  std::error_code error;
  return std::filesystem::is_regular_file(file, error) &&
         ReadFile(file, kFormatName.size()).value_or("") == kFormatName;
}

absl::Status CheckPackedFile(const std::filesystem::path& file) {
  return ReadRecords(file, [](Record& /*record*/) { return absl::OkStatus(); });
}

absl::Status ReadPackedFile(const std::filesystem::path& file,
                            absl::FunctionRef<void(v1::Trial&)> use) {
  // Only the latest is kept unpacked, so that memory follows the file's size.
  std::vector<std::string> layouts;
  std::shared_ptr<const TrialLayout> layout;
  uint32_t latest = 0;
  return ReadRecords(file, [&](Record& record) -> absl::Status {
    if (!record.layout().empty()) layouts.push_back(std::move(*record.mutable_layout()));
    if (record.layout_number() >= layouts.size()) return BadExport(file, "is damaged");
    if (std::exchange(latest, record.layout_number()) != record.layout_number() ||
        layout == nullptr) {
      ASSIGN_OR_RETURN(layout, UnpackLayout(layouts[latest]), BadExport(file, "is damaged"));
    }
    ASSIGN_OR_RETURN(v1::Trial trial, Unpack(layout, record.summary(), record.samples()),
                     BadExport(file, "is damaged"));
    if (!std::ranges::all_of(trial.measurements(), IsWellFormed))
      return BadExport(file, "has a malformed result");
    use(trial);
    return absl::OkStatus();
  });
}

}  // namespace gpugate
