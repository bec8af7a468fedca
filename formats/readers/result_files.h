#ifndef GPUGATE_FORMATS_READERS_RESULT_FILES_H_
#define GPUGATE_FORMATS_READERS_RESULT_FILES_H_

#include <filesystem>
#include <functional>
#include <list>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "common/base/flags.h"
#include "formats/readers/nccl_results.h"
#include "formats/readers/read_options.h"
#include "formats/readers/result_rows.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// Reads files of results in any of the formats of docs/results.md. Names that differ only in letter
// case or Unicode form are one name, across everything that one ResultFiles reads.
class ResultFiles {
 public:
  // A trial lives only for the call, so that a million rows need little memory. `run` numbers are
  // distinct across files, and `file` is where the trial came from.
  using OnTrial = std::function<void(const v1::Trial& trial, const std::filesystem::path& file)>;

  void Declare(Flags& flags);

  // For a history: rows that have a time and no run become a run for each day.
  void SplitRunsByDay() { runs_by_day_ = true; }

  // A path may be a folder, whose files are told by their contents. If there is an error,
  // `on_trial` is never called, unless that is damage inside a packed export.
  absl::Status Read(const std::vector<std::string>& paths, const OnTrial& on_trial);

  // Loads both sides of a comparison, so that an extra column splits their benchmarks alike.
  // Read({baseline}) and Read({candidate}) then give what was loaded.
  absl::Status LoadBothSides(const std::string& baseline, const std::string& candidate);

  // What was assumed, left out or passed over in everything read so far, each as one printable
  // line. Whoever shows the results must show these too.
  const std::vector<std::string>& notes() const { return notes_; }
  void PrintNotes() const;  // On standard error.

 private:
  struct LoadedSide {
    std::vector<std::string> paths;
    ResultRows rows;
    std::vector<std::filesystem::path> files;         // By the index that `rows` gives them.
    std::vector<std::filesystem::path> packed_files;  // They are too large to load.
  };

  absl::Status Load(const std::vector<std::vector<std::string>>& sides);
  static absl::Status KeepPacked(const std::filesystem::path& file, LoadedSide& side);
  absl::Status LoadFolder(const std::filesystem::path& folder, LoadedSide& side);
  absl::Status LoadText(std::string_view text, const std::filesystem::path& file,
                        LoadedSide& side) const;
  absl::Status LoadExtract(const std::filesystem::path& file, const std::set<std::string>& measured,
                           LoadedSide& side);
  void PassOver(const std::filesystem::path& file, std::string_view reason);
  void KeepNotes(const LoadedSide& side);

  ReadOptions options_;
  bool runs_by_day_ = false;
  std::vector<std::string> split_by_;
  Vocabulary vocabulary_;
  std::list<LoadedSide> loaded_;  // And not yet read.
  std::vector<std::string> notes_;
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_RESULT_FILES_H_
