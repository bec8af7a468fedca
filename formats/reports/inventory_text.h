#ifndef GPUGATE_FORMATS_REPORTS_INVENTORY_TEXT_H_
#define GPUGATE_FORMATS_REPORTS_INVENTORY_TEXT_H_

#include <string>

#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

// For a terminal. Lists every stack, and the libraries of the one that is named.
std::string InventoryText(const v1::Inventory& inventory, const std::string& stack);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_INVENTORY_TEXT_H_
