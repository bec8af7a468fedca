#ifndef GPUGATE_FORMATS_REPORTS_VERDICT_FORMATS_H_
#define GPUGATE_FORMATS_REPORTS_VERDICT_FORMATS_H_

#include <string>

#include "formats/reports/page_html.h"
#include "formats/reports/verdict_outline.h"
#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

inline std::string VerdictText(const v1::Verdict& verdict) {
  return OutlineText(Outline(verdict), /*most_rows=*/20);
}
inline std::string VerdictMarkdown(const v1::Verdict& verdict) {
  return OutlineMarkdown(Outline(verdict), /*most_rows=*/50);
}

// A regression or a failure is a <failure>, and what is undecided or missing is an <error>. Only a
// pass has neither, so that no CI system shows any other verdict as green. A waiver, a caveat and
// what was not covered are <skipped>.
std::string VerdictJunit(const v1::Verdict& verdict);

// One page with its plots inside it, and no script.
inline std::string VerdictHtml(const v1::Verdict& verdict) {
  return PageHtml({.outline = Outline(verdict), .verdict = &verdict});
}

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_VERDICT_FORMATS_H_
