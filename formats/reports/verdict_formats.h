#ifndef GPUGATE_FORMATS_REPORTS_VERDICT_FORMATS_H_
#define GPUGATE_FORMATS_REPORTS_VERDICT_FORMATS_H_

#include <string>

#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

std::string VerdictText(const v1::Verdict& verdict);
std::string VerdictMarkdown(const v1::Verdict& verdict);

// A regression or a failure is a <failure>. What is undecided or missing is an <error>, so that no
// CI system shows an inconclusive verdict as green.
std::string VerdictJunit(const v1::Verdict& verdict);

// One page with its plots inside it, and no script.
std::string VerdictHtml(const v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_VERDICT_FORMATS_H_
