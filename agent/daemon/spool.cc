#include "agent/daemon/spool.h"

#include <system_error>

#include "absl/log/log.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace gpugate {
namespace fs = std::filesystem;

absl::StatusOr<Spool> Spool::Open(const fs::path& folder) {
  Spool spool;
  spool.folder_ = folder;
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + folder.string());
  for (const fs::directory_entry& file : fs::directory_iterator(folder, error)) {
    std::error_code ignored;
    if (file.path().extension() == ".partial") fs::remove(file, ignored);
    if (file.path().extension() != ".trial") continue;
    v1::TrialReport report;
    if (report.ParseFromString(ReadFile(file).value_or("")) && report.has_trial()) {
      spool.entries_[{report.run_key(), report.trial().number()}] = {report, file};
      continue;
    }
    LOG(WARNING) << file.path() << " cannot be read; renaming it to end in .damaged";
    fs::rename(file, file.path().string() + ".damaged", ignored);
  }
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read " + folder.string());
  return spool;
}

absl::Status Spool::Add(const v1::TrialReport& report) {
  Entry& entry = entries_[{report.run_key(), report.trial().number()}];
  entry.report = report;
  // The file is not named after the run's key, because that comes from the network.
  if (entry.file.empty()) entry.file = folder_ / (RandomId() + ".trial");
  return WriteFileDurably(entry.file, report.SerializeAsString());
}

void Spool::Remove(const v1::Receipt& receipt) {
  const auto entry = entries_.extract({receipt.run_key(), receipt.trial()});
  // A file that stays behind is only sent again, and the coordinator ignores a repeat.
  std::error_code ignored;
  if (!entry) return;
  const fs::path& file = entry.mapped().file;
  if (receipt.rejection().empty()) {
    fs::remove(file, ignored);
  } else {
    fs::rename(file, file.string() + ".rejected", ignored);
  }
}

std::vector<v1::TrialReport> Spool::Pending() const {
  std::vector<v1::TrialReport> reports;
  reports.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) reports.push_back(entry.report);
  return reports;
}

}  // namespace gpugate
