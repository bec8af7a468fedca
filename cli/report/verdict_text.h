#ifndef GPUGATE_CLI_REPORT_VERDICT_TEXT_H_
#define GPUGATE_CLI_REPORT_VERDICT_TEXT_H_

#include <string>

#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// For a terminal: the outcome and its reasons first, then what changed, then the rest.
std::string VerdictText(const v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_CLI_REPORT_VERDICT_TEXT_H_
