#ifndef GPUGATE_FORMATS_REPORTS_VERDICT_OUTLINE_H_
#define GPUGATE_FORMATS_REPORTS_VERDICT_OUTLINE_H_

#include <string>

#include "formats/reports/outline.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// The outcome and its reasons, then what changed, then the rest.
ReportOutline Outline(const v1::Verdict& verdict);

// A row for each change.
Table ChangesTable(const google::protobuf::RepeatedPtrField<v1::Change>& changes);

// The benchmarks that a waiver excused, as a phrase. Empty if there are none.
std::string Waived(const v1::Verdict& verdict);

// The outline's reason alone.
std::string Headline(const v1::Verdict& verdict);

// "+3.2% (+2.9% to +3.5%)".
std::string FormatSlowdown(const v1::Comparison& comparison);
std::string WhereOf(const v1::Comparison& comparison);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_VERDICT_OUTLINE_H_
