#ifndef GPUGATE_FORMATS_REPORTS_FINDINGS_TEXT_H_
#define GPUGATE_FORMATS_REPORTS_FINDINGS_TEXT_H_

#include <string>

#include "gpugate/v1/reports.pb.h"

namespace gpugate {

// One finding for a terminal, with its evidence and its fix.
std::string FindingText(const v1::Finding& finding);

// Every finding, and then a count.
std::string DoctorText(const v1::DoctorReport& report);

// "1 error, 2 warnings", or "ok".
std::string CountFindings(const google::protobuf::RepeatedPtrField<v1::Finding>& findings);

std::string SeverityName(v1::Severity severity);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_FINDINGS_TEXT_H_
