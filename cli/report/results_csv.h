#ifndef GPUGATE_CLI_REPORT_RESULTS_CSV_H_
#define GPUGATE_CLI_REPORT_RESULTS_CSV_H_

#include <ostream>
#include <span>

#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// One sample a row, in base units, with the columns of docs/results.md.
void WriteResultsCsv(std::span<const v1::Trial> trials, std::ostream& out);

}  // namespace gpugate

#endif  // GPUGATE_CLI_REPORT_RESULTS_CSV_H_
