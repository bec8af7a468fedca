#include "formats/reports/page_html.h"

#include "absl/strings/ascii.h"
#include "formats/reports/markup.h"
#include "formats/reports/plots.h"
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

nlohmann::json SectionJson(const ReportOutline::Section& section) {
  constexpr size_t kMostRows = 200;
  const std::vector<Table::Row> grid = section.table.Grid(kMostRows);
  nlohmann::json rows = nlohmann::json::array();
  for (size_t i = 1; i < grid.size(); ++i)
    rows.push_back({{"cells", grid[i]}, {"link", section.table.links()[i - 1]}});
  return {{"title", section.title},
          {"header", grid.front()},
          {"rows", std::move(rows)},
          {"omitted", absl::StripTrailingAsciiWhitespace(section.table.Omitted(kMostRows))}};
}

nlohmann::json LinksJson(const std::vector<Page::Link>& links) {
  nlohmann::json list = nlohmann::json::array();
  for (const auto& [text, target] : links) list.push_back({{"text", text}, {"target", target}});
  return list;
}

nlohmann::json PageJson(const Page& page) {
  constexpr size_t kMostPlots = 60;
  const ReportOutline& outline = page.outline;
  nlohmann::json data = {{"outcome", outline.outcome},
                         {"reason", outline.reason},
                         {"scope", outline.scope},
                         {"caveats", outline.caveats},
                         {"menu", LinksJson(page.menu)},
                         {"legend", LinksJson(page.legend)},
                         {"choices", LinksJson(page.choices)},
                         {"trends", HistoryPlots(page.history, kMostPlots)},
                         {"may_sign_out", page.may_sign_out}};
  for (const char* list : {"sections", "groups", "commands", "plots", "curves"})
    data[list] = nlohmann::json::array();
  if (page.sign_in_to) data["sign_in_to"] = *page.sign_in_to;
  for (const ReportOutline::Section& section : outline.sections) {
    if (!section.table.empty()) data["sections"].push_back(SectionJson(section));
  }
  for (const Page::TileGroup& group : page.tile_groups) {
    nlohmann::json tiles = nlohmann::json::array();
    for (const auto& [node, shade, note] : group.tiles)
      tiles.push_back({{"node", node}, {"link", NodePath(node)}, {"shade", shade}, {"note", note}});
    data["groups"].push_back({{"title", group.title}, {"tiles", std::move(tiles)}});
  }
  for (const auto& [line, job] : page.commands)
    data["commands"].push_back({{"line", line}, {"job", job}});
  if (page.verdict == nullptr) return data;
  data["curves"] = NcclSizeCurves(*page.verdict);
  for (const v1::Comparison& comparison : page.verdict->comparisons()) {
    if (data["plots"].size() < kMostPlots) data["plots"].push_back(BeforeAndAfterPlot(comparison));
  }
  return data;
}

}  // namespace

std::string PageHtml(const Page& page) {
  nlohmann::json data = PageJson(page);
  MakeStringsPrintable(data);

  // This throws only for a fault in a template, which no input can cause.
  inja::Environment templates;
  templates.set_html_autoescape(true);
  templates.set_trim_blocks(true);
  templates.set_search_included_templates_in_files(false);
  for (const char* part : {"plot.html", "trend.html"})
    templates.include_template(part, templates.parse(ReportTemplate(part)));
  return templates.render(ReportTemplate("page.html"), data);
}

}  // namespace gpugate
