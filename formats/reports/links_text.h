#ifndef GPUGATE_FORMATS_REPORTS_LINKS_TEXT_H_
#define GPUGATE_FORMATS_REPORTS_LINKS_TEXT_H_

#include <string>

#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

std::string LinksText(const v1::LinkReport& report);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_LINKS_TEXT_H_
