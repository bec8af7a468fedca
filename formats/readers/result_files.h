#ifndef GPUGATE_FORMATS_READERS_RESULT_FILES_H_
#define GPUGATE_FORMATS_READERS_RESULT_FILES_H_

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/base/flags.h"
#include "formats/readers/nccl_results.h"
#include "formats/readers/result_rows.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// Reads results from CSV, from gpugate's own JSON and from logs of nccl-tests. Names that differ
// only in letter case are one name, across everything that one reader reads.
class ResultFiles {
 public:
  // A trial lives only for the call, so that a million rows need little memory. `run` numbers are
  // distinct across files, and `file` is where the trial came from.
  using OnTrial = std::function<void(const v1::Trial& trial, const std::filesystem::path& file)>;

  void Declare(Flags& flags);

  // A path may be a folder, of which the .csv, .tsv, .txt, .json, .log and .out files are read. If
  // there is an error, `on_trial` is never called.
  absl::Status Read(const std::vector<std::string>& paths, const OnTrial& on_trial);

  // What was assumed, left out or passed over in everything read so far, each as one printable
  // line. Whoever shows the results must show these too.
  const std::vector<std::string>& notes() const { return notes_; }
  void PrintNotes() const;  // On standard error.

 private:
  absl::Status ReadText(const std::string& text, const std::filesystem::path& file, bool named,
                        ResultRows& rows);

  std::string decimal_;
  NcclLogOptions logs_;
  Vocabulary vocabulary_;
  std::vector<std::string> notes_;
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_RESULT_FILES_H_
