#ifndef GPUGATE_FORMATS_REPORTS_VERDICTS_TABLE_H_
#define GPUGATE_FORMATS_REPORTS_VERDICTS_TABLE_H_

#include <span>

#include "formats/reports/table.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

Table VerdictsTable(std::span<const v1::VerdictSummary> verdicts);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_VERDICTS_TABLE_H_
