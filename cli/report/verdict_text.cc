#include "absl/strings/str_cat.h"
#include "cli/report/markup.h"
#include "cli/report/verdict_formats.h"
#include "cli/report/verdict_outline.h"
#include "common/text.h"

namespace gpugate {

std::string VerdictText(const v1::Verdict& verdict) {
  constexpr size_t kMostRows = 20;
  const VerdictOutline outline = Outline(verdict);
  std::string text =
      absl::StrCat(outline.outcome, ": ", Printable(outline.reason), "\n", outline.scope, "\n");
  for (const auto& [title, table] : outline.sections)
    absl::StrAppend(&text, "\n", title, "\n", table.Text("  ", kMostRows));
  return text;
}

std::string VerdictMarkdown(const v1::Verdict& verdict) {
  constexpr size_t kMostRows = 50;
  const VerdictOutline outline = Outline(verdict);
  std::string text = absl::StrCat("## ", outline.outcome, ": ", EscapeMarkdown(outline.reason),
                                  "\n\n", outline.scope, "\n");
  for (const auto& [title, table] : outline.sections)
    absl::StrAppend(&text, "\n### ", title, "\n\n", table.Markdown(kMostRows));
  return text;
}

}  // namespace gpugate
