#include "absl/strings/ascii.h"
#include "formats/reports/markup.h"
#include "formats/reports/plots.h"
#include "formats/reports/verdict_formats.h"
#include "formats/reports/verdict_outline.h"
#include "inja/inja.hpp"

namespace gpugate {

// A file of templates/, by its name. The build writes this function.
std::string_view ReportTemplate(std::string_view name);

namespace {

// inja escapes markup, but lets control characters and stray bytes through.
void MakeStringsPrintable(nlohmann::json& data) {
  for (std::vector pending = {&data}; !pending.empty();) {
    nlohmann::json& value = *pending.back();
    pending.pop_back();
    if (value.is_string()) value = XmlPrintable(value.get<std::string>());
    if (!value.is_structured()) continue;
    for (nlohmann::json& part : value) pending.push_back(&part);
  }
}

}  // namespace

std::string VerdictHtml(const v1::Verdict& verdict) {
  constexpr size_t kMostRows = 200;
  constexpr size_t kMostPlots = 60;
  const VerdictOutline outline = Outline(verdict);
  nlohmann::json page = {{"outcome", outline.outcome},
                         {"reason", outline.reason},
                         {"scope", outline.scope},
                         {"caveats", outline.caveats},
                         {"sections", nlohmann::json::array()},
                         {"plots", nlohmann::json::array()},
                         {"curves", NcclSizeCurves(verdict)}};
  for (const auto& [title, table] : outline.sections) {
    page["sections"].push_back(
        {{"title", title},
         {"rows", table.Grid(kMostRows)},
         {"omitted", absl::StripTrailingAsciiWhitespace(table.Omitted(kMostRows))}});
  }
  for (const v1::Comparison& comparison : verdict.comparisons()) {
    if (page["plots"].size() < kMostPlots) page["plots"].push_back(BeforeAndAfterPlot(comparison));
  }
  MakeStringsPrintable(page);

  // This throws only for a fault in a template, which no input can cause.
  inja::Environment templates;
  templates.set_html_autoescape(true);
  templates.set_trim_blocks(true);
  templates.set_search_included_templates_in_files(false);
  templates.include_template("plot.html", templates.parse(ReportTemplate("plot.html")));
  return templates.render(ReportTemplate("verdict.html"), page);
}

}  // namespace gpugate
