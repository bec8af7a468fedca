#include "formats/readers/log_lines.h"

#include "re2/re2.h"

namespace gpugate {
namespace {

constexpr LazyRE2 kColour = {R"(\x1b\[[0-9;]*[A-Za-z])"};
constexpr LazyRE2 kMarkdownSpace = {R"(\||&nbsp;|<br ?/?>|\x{a0})"};
constexpr LazyRE2 kOpenMpiTag = {R"(<std(?:out|err)>:)"};
constexpr LazyRE2 kInnerOpenMpiTag = {R"((?:\[[^\s\[\]]*\])*<std(?:out|err)>:)"};

}  // namespace

std::string WithoutDecoration(std::string_view text) {
  std::string line(text);
  if (line.find_first_of("\x1b\xc2|&<*`\\") == std::string::npos) return line;
  RE2::GlobalReplace(&line, *kColour, "");
  RE2::GlobalReplace(&line, *kMarkdownSpace, " ");
  std::erase_if(line, [](char c) { return c == '*' || c == '`' || c == '\\'; });
  // Open MPI tags every part of a line that reaches it separately.
  if (std::string_view rest = line; RE2::FindAndConsume(&rest, *kOpenMpiTag)) {
    line = std::string(rest);
    RE2::GlobalReplace(&line, *kInnerOpenMpiTag, " ");
  }
  return line;
}

}  // namespace gpugate
