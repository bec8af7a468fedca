#ifndef GPUGATE_CLI_REPORT_LINKS_TEXT_H_
#define GPUGATE_CLI_REPORT_LINKS_TEXT_H_

#include <string>

#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

std::string LinksText(const v1::LinkReport& report);

}  // namespace gpugate

#endif  // GPUGATE_CLI_REPORT_LINKS_TEXT_H_
