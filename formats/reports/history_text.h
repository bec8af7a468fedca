#ifndef GPUGATE_FORMATS_REPORTS_HISTORY_TEXT_H_
#define GPUGATE_FORMATS_REPORTS_HISTORY_TEXT_H_

#include <span>
#include <string>

#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

inline constexpr size_t kMostPlots = 16;

// A plot for a terminal, with time running down: a row for each run, and a mark wherever the stack
// changed.
std::string HistoryText(std::span<const v1::HistorySeries> all_series);

// "driver 570.1 -> 580.2". Empty if nothing changed.
std::string StackChangeBetween(const v1::HistoryPoint& earlier, const v1::HistoryPoint& later);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_HISTORY_TEXT_H_
