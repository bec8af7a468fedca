#ifndef GPUGATE_FORMATS_REPORTS_OUTLINE_H_
#define GPUGATE_FORMATS_REPORTS_OUTLINE_H_

#include <string>
#include <vector>

#include "formats/reports/table.h"

namespace gpugate {

// What a report says, and in which order, whatever its format.
struct ReportOutline {
  struct Section {
    std::string title;
    Table table;
  };

  std::string outcome;  // Such as "PASS". Empty for a report that judges nothing.
  std::string reason;
  std::string scope;
  std::vector<std::string> caveats;  // Whole sentences, which follow the scope.
  std::vector<Section> sections;     // Empty ones are not shown.
};

std::string OutlineText(const ReportOutline& outline, size_t most_rows);
std::string OutlineMarkdown(const ReportOutline& outline, size_t most_rows);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_OUTLINE_H_
