#ifndef GPUGATE_FORMATS_REPORTS_RESULTS_CSV_H_
#define GPUGATE_FORMATS_REPORTS_RESULTS_CSV_H_

#include <ostream>

#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// One sample a row, in base units, with the columns of docs/results.md.
class ResultsCsvWriter {
 public:
  explicit ResultsCsvWriter(std::ostream& out) : out_(out) {}

  // The first call also writes the header.
  void Write(const v1::Trial& trial);
  void WriteHeader();

 private:
  std::ostream& out_;
  bool has_header_ = false;
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_RESULTS_CSV_H_
