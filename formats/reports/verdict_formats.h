#ifndef GPUGATE_FORMATS_REPORTS_VERDICT_FORMATS_H_
#define GPUGATE_FORMATS_REPORTS_VERDICT_FORMATS_H_

#include <string>

#include "gpugate/v1/verdict.pb.h"

namespace gpugate {

std::string VerdictText(const v1::Verdict& verdict);
std::string VerdictMarkdown(const v1::Verdict& verdict);

// A regression or a failure is a <failure>, and what is undecided or missing is an <error>. Only a
// pass has neither, so that no CI system shows any other verdict as green. A waiver, a caveat and
// what was not covered are <skipped>.
std::string VerdictJunit(const v1::Verdict& verdict);

// One page with its plots inside it, and no script.
std::string VerdictHtml(const v1::Verdict& verdict);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_VERDICT_FORMATS_H_
