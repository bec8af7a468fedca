#ifndef GPUGATE_FORMATS_REPORTS_ANALYSIS_OUTLINES_H_
#define GPUGATE_FORMATS_REPORTS_ANALYSIS_OUTLINES_H_

#include "formats/reports/outline.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

// Fail if any is named, and inconclusive unless every node was compared with its peers.
v1::Outcome OutcomeOfOutliers(const v1::FindOutliersResponse& found);

ReportOutline OutliersOutline(const v1::FindOutliersResponse& found);
ReportOutline ChangesOutline(const v1::FindChangesResponse& found);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_ANALYSIS_OUTLINES_H_
