#ifndef GPUGATE_FORMATS_REPORTS_VERDICT_OUTLINE_H_
#define GPUGATE_FORMATS_REPORTS_VERDICT_OUTLINE_H_

#include <string>
#include <vector>

#include "formats/reports/table.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

// What a report says, and in which order, whatever its format: the outcome and its reasons, then
// what changed, then the rest.
struct VerdictOutline {
  struct Section {
    std::string title;
    Table table;
  };

  std::string outcome;  // "PASS", "FAIL" or "INCONCLUSIVE".
  std::string reason;
  std::string scope;
  std::vector<std::string> caveats;  // Whole sentences, which follow the scope.
  std::vector<Section> sections;     // None is empty.
};

VerdictOutline Outline(const v1::Verdict& verdict);

// The benchmarks that a waiver excused, as a phrase. Empty if there are none.
std::string Waived(const v1::Verdict& verdict);

// The outline's reason alone.
std::string Headline(const v1::Verdict& verdict);

// "+3.2% (+2.9% to +3.5%)".
std::string FormatSlowdown(const v1::Comparison& comparison);
std::string WhereOf(const v1::Comparison& comparison);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_VERDICT_OUTLINE_H_
