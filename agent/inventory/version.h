#ifndef GPUGATE_AGENT_INVENTORY_VERSION_H_
#define GPUGATE_AGENT_INVENTORY_VERSION_H_

#include <compare>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace gpugate {

// Dotted numbers, compared as numbers: 550.90.07 is 550.90.7, and is older than 550.107.02.
class DottedVersion {
 public:
  DottedVersion() = default;
  DottedVersion(std::initializer_list<int> parts) : parts_(parts) {}
  // Reads as far as it can: "2.28.3-1+cuda13.0" is 2.28.3, and "beta" is unknown.
  explicit DottedVersion(std::string_view text);

  bool known() const { return !parts_.empty(); }
  size_t size() const { return parts_.size(); }
  // A part that the version lacks is zero.
  int operator[](size_t index) const { return index < size() ? parts_[index] : 0; }

  // The first two parts, or as many as there are.
  DottedVersion Release() const;
  std::string Text() const;

  // Whether both are known and differ in a part that both have: 9.1 agrees with 9.1.0.70.
  bool Contradicts(const DottedVersion& other) const;

  auto operator<=>(const DottedVersion&) const = default;

 private:
  std::vector<int> parts_;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_VERSION_H_
