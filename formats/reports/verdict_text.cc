#include "absl/strings/str_cat.h"
#include "common/base/text.h"
#include "formats/reports/markup.h"
#include "formats/reports/verdict_formats.h"
#include "formats/reports/verdict_outline.h"

namespace gpugate {

std::string VerdictText(const v1::Verdict& verdict) {
  constexpr size_t kMostRows = 20;
  const VerdictOutline outline = Outline(verdict);
  std::string text =
      absl::StrCat(outline.outcome, ": ", Printable(outline.reason), "\n", outline.scope, "\n");
  for (const std::string& caveat : outline.caveats) absl::StrAppend(&text, Printable(caveat), "\n");
  for (const auto& [title, table] : outline.sections)
    absl::StrAppend(&text, "\n", title, "\n", table.Text("  ", kMostRows));
  return text;
}

std::string VerdictMarkdown(const v1::Verdict& verdict) {
  constexpr size_t kMostRows = 50;
  const VerdictOutline outline = Outline(verdict);
  std::string text = absl::StrCat("## ", outline.outcome, ": ", EscapeMarkdown(outline.reason),
                                  "\n\n", outline.scope, "\n");
  for (const std::string& caveat : outline.caveats)
    absl::StrAppend(&text, "\n", EscapeMarkdown(caveat), "\n");
  for (const auto& [title, table] : outline.sections)
    absl::StrAppend(&text, "\n### ", title, "\n\n", table.Markdown(kMostRows));
  return text;
}

}  // namespace gpugate
