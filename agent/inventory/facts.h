// What every part of the inventory reads from, and small helpers for what it finds.

#ifndef GPUGATE_AGENT_INVENTORY_FACTS_H_
#define GPUGATE_AGENT_INVENTORY_FACTS_H_

#include <string>
#include <string_view>
#include <vector>

#include "agent/inventory/root.h"
#include "common/base/environment.h"
#include "gpugate/v1/inventory.pb.h"

namespace gpugate {

// A file system, and the environment of a user on it.
struct Site {
  Root root;
  Environment environment;
  bool live = false;  // It is this machine, rather than something under --root.

  // Empty if unset.
  std::string Variable(std::string_view name) const;
  // The folders of a variable like PATH. Relative ones are left out: they depend on where a
  // program is started.
  std::vector<std::string> Folders(std::string_view variable) const;
  // The path of the first program of that name on PATH, or empty.
  std::string FindProgram(const std::string& name) const;
  // The folder in HOME. Under --root with no HOME, every user's home folder.
  std::vector<std::string> Homes() const;
  // Paths that match any of `patterns`, which start at "/" or, with "~/", at each home.
  std::vector<std::string> Find(std::initializer_list<std::string_view> patterns) const;
};

v1::Fact MakeFact(std::string_view value, std::string_view path, std::string_view source);

// The first group of the first match of a regular expression, or empty. `text` may be any bytes.
std::string Capture(std::string_view text, const std::string& pattern);

// The number after "#define NAME", or empty.
std::string Defined(std::string_view header, std::string_view name);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_FACTS_H_
