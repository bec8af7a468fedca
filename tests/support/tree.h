#ifndef GPUGATE_TESTS_SUPPORT_TREE_H_
#define GPUGATE_TESTS_SUPPORT_TREE_H_

#include <string>
#include <string_view>
#include <vector>

#include "common/base/environment.h"
#include "common/base/files.h"
#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

inline constexpr const char* kSystemLibraries = "/usr/lib/x86_64-linux-gnu";
inline constexpr const char* kSitePackages = "/opt/venv/lib/python3.12/site-packages";

// A small file tree that is laid out as a real machine's is. Paths are as seen from inside it.
class Tree {
 public:
  Tree() : folder_(TemporaryFolder::Create().value()) {}

  Tree& File(const std::string& path, std::string_view contents = "contents");
  Tree& Link(const std::string& path, const std::string& target);
  Tree& Remove(const std::string& path);
  Tree& Env(const std::string& name, const std::string& value);

  // STEM.so.VERSION, and the link STEM.so.MAJOR.
  Tree& Library(const std::string& folder, const std::string& stem, const std::string& version);
  Tree& Module(const std::string& version, bool open = true);
  Tree& UserSpace(const std::string& version, const std::string& folder = kSystemLibraries);
  Tree& Driver(const std::string& version, bool open = true) {
    return Module(version, open).UserSpace(version);
  }
  // On the bus, and unless `driver` says otherwise, known to NVIDIA's driver.
  Tree& Gpu(const std::string& model, const std::string& device_id, int slot = 1,
            const std::string& driver = "nvidia");
  // Whole, as the runfile and the packages lay it out. `version` is such as "12.4".
  Tree& Toolkit(const std::string& path, const std::string& version);
  Tree& Deb(const std::string& name, const std::string& version);
  // In the active virtual environment /opt/venv. `file` is relative to its site-packages.
  Tree& Wheel(const std::string& name, const std::string& version, const std::string& file = "",
              std::string_view contents = "contents");
  Tree& PyTorch(const std::string& cuda);
  // Adds a Requires-Dist line to a wheel, which is given as "NAME-VERSION".
  Tree& Requires(const std::string& wheel, const std::string& requirement);
  // Adds a shared library that links to `needed` to a wheel. The one with more padding is larger.
  Tree& Binary(const std::string& wheel, const std::string& file,
               const std::vector<std::string>& needed, size_t padding = 0,
               const std::string& run_path = "");

  // With the findings of each stack filled in.
  v1::Inventory Inventory() const;

  const std::filesystem::path& path() const { return folder_.path(); }

 private:
  Tree& Append(const std::string& path, std::string_view line);

  TemporaryFolder folder_;
  Environment environment_;
  std::string dpkg_status_;
};

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_TREE_H_
