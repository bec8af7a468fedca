#ifndef GPUGATE_FORMATS_REPORTS_NODES_TEXT_H_
#define GPUGATE_FORMATS_REPORTS_NODES_TEXT_H_

#include <span>
#include <string>

#include "absl/time/time.h"
#include "formats/reports/table.h"
#include "gpugate/v1/coordinator_service.pb.h"
#include "gpugate/v1/reports.pb.h"

namespace gpugate {

// "fail, 3 hours ago".
std::string VerdictOf(const v1::Node& node, absl::Time now);

// A row for each node, and one for each finding of their default stacks.
Table NodesTable(std::span<const v1::Node> nodes, absl::Time now);
Table NodeFindingsTable(std::span<const v1::Node> nodes);
// Both, for a terminal.
std::string NodesText(std::span<const v1::Node> nodes);

// Each fact on which the nodes do not all agree.
v1::NodeDifferences DiffNodes(std::span<const v1::Node> nodes);
std::string DifferencesText(const v1::NodeDifferences& differences);

// `records` are by node, oldest first.
Table StackHistoryTable(std::span<const v1::StackRecord> records);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_NODES_TEXT_H_
