#include "formats/reports/outline.h"

#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "formats/reports/markup.h"

namespace gpugate {

std::string OutlineText(const ReportOutline& outline, size_t most_rows) {
  std::string text = absl::StrCat(outline.outcome, outline.outcome.empty() ? "" : ": ",
                                  Printable(outline.reason), "\n", Printable(outline.scope), "\n");
  for (const std::string& caveat : outline.caveats) absl::StrAppend(&text, Printable(caveat), "\n");
  for (const auto& [title, table] : outline.sections) {
    if (!table.empty()) absl::StrAppend(&text, "\n", title, "\n", table.Text("  ", most_rows));
  }
  return text;
}

std::string OutlineMarkdown(const ReportOutline& outline, size_t most_rows) {
  std::string text = absl::StrCat("## ", outline.outcome, ": ", EscapeMarkdown(outline.reason),
                                  "\n\n", outline.scope, "\n");
  for (const std::string& caveat : outline.caveats)
    absl::StrAppend(&text, "\n", EscapeMarkdown(caveat), "\n");
  for (const auto& [title, table] : outline.sections) {
    if (!table.empty()) absl::StrAppend(&text, "\n### ", title, "\n\n", table.Markdown(most_rows));
  }
  return text;
}

}  // namespace gpugate
