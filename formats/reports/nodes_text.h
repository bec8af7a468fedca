#ifndef GPUGATE_FORMATS_REPORTS_NODES_TEXT_H_
#define GPUGATE_FORMATS_REPORTS_NODES_TEXT_H_

#include <span>
#include <string>

#include "gpugate/v1/coordinator_service.pb.h"
#include "gpugate/v1/reports.pb.h"

namespace gpugate {

// For a terminal: a line for each node, then the findings of their default stacks.
std::string NodesText(std::span<const v1::Node> nodes);

// Each fact on which the nodes do not all agree.
v1::NodeDifferences DiffNodes(std::span<const v1::Node> nodes);
std::string DifferencesText(const v1::NodeDifferences& differences);

// `records` are by node, oldest first.
std::string StackHistoryText(std::span<const v1::StackRecord> records);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_NODES_TEXT_H_
