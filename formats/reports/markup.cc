#include "formats/reports/markup.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "common/base/text.h"

namespace gpugate {

std::string XmlPrintable(std::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"\ufffe", "\ufffd"}, {"\uffff", "\ufffd"}});
}

std::string EscapeMarkdown(std::string_view text) {
  std::string escaped;
  for (const char c : absl::StrReplaceAll(Printable(text), {{"&", "&amp;"}, {"<", "&lt;"}})) {
    // The last four would make a mention, a reference, mathematics or a link.
    if (absl::StrContains("\\`*_[]|~!@#$:", c)) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace gpugate
