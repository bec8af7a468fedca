#ifndef GPUGATE_FORMATS_READERS_NVBANDWIDTH_H_
#define GPUGATE_FORMATS_READERS_NVBANDWIDTH_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "formats/readers/tool_run.h"

namespace gpugate {

// The cells of one of nvbandwidth's tables, by row, as they are written.
using BandwidthMatrix = std::vector<std::vector<std::string>>;

// What its text and its JSON share, so that both give the same names.
void AddBandwidthMatrix(const std::string& test, const BandwidthMatrix& matrix, ToolRun& run);
void AddBandwidthFailure(const std::string& test, std::string_view message, ToolRun& run);

bool MentionsNvbandwidth(std::string_view text);

// Each launch is a trial. Every error starts "FILE:LINE: ".
absl::Status ReadNvbandwidthLog(std::string_view text, const std::string& file, ToolRun& run);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_NVBANDWIDTH_H_
