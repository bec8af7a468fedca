#ifndef GPUGATE_FORMATS_REPORTS_BISECT_OUTLINE_H_
#define GPUGATE_FORMATS_REPORTS_BISECT_OUTLINE_H_

#include "formats/reports/outline.h"
#include "gpugate/v1/reports.pb.h"

namespace gpugate {

// With all that a library's makers need to see the fault for themselves.
ReportOutline BisectOutline(const v1::BisectReport& report);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_BISECT_OUTLINE_H_
