#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "formats/reports/markup.h"
#include "formats/reports/plots.h"
#include "formats/reports/verdict_formats.h"
#include "formats/reports/verdict_outline.h"

namespace gpugate {
namespace {

constexpr size_t kMostPageRows = 200;
constexpr int kMostPlots = 60;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --faint: #8884; --before: #8a8f98; --after: #1f78d1; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1150px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.45em; margin-bottom: .2em; overflow-wrap: anywhere; }
h1 span { color: #fff; border-radius: 5px; padding: .1em .45em; margin-right: .3em; }
h2 { font-size: 1.1em; margin: 1.7em 0 .4em; }
.pass { background: #1a7f37; } .fail { background: #cf222e; } .inconclusive { background: #9a6700; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .25em 1.3em .25em 0; border-bottom: 1px solid var(--faint); }
th { font-size: .75em; opacity: .7; white-space: nowrap; }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)); gap: .8em; }
figure { margin: 0; padding: .6em .8em; border: 1px solid var(--faint); border-radius: 6px; overflow-wrap: anywhere; }
figcaption small { display: block; opacity: .7; }
svg text { font-size: 10px; fill: currentColor; }
circle { opacity: .75; } circle.before { fill: var(--before); } circle.after { fill: var(--after); }
polyline { fill: none; stroke-width: 1.5; }
polyline.before { stroke: var(--before); } polyline.after { stroke: var(--after); }
.axis { stroke: var(--before); } .limit { stroke: #cf222e; stroke-dasharray: 3 3; }
</style>
)";

std::string Figure(const std::string& title, const std::string& detail, const std::string& svg) {
  return absl::StrCat("<figure><figcaption><b>", EscapeXml(title), "</b><small>", EscapeXml(detail),
                      "</small></figcaption>", svg, "</figure>\n");
}

std::string Gallery(std::string_view title, const std::string& figures) {
  return figures.empty()
             ? ""
             : absl::StrCat("<h2>", title, "</h2>\n<div class=\"plots\">\n", figures, "</div>\n");
}

}  // namespace

std::string VerdictHtml(const v1::Verdict& verdict) {
  const VerdictOutline outline = Outline(verdict);
  std::string page =
      absl::StrCat(kHead, "<title>gpugate: ", outline.outcome, "</title>\n<h1><span class=\"",
                   absl::AsciiStrToLower(outline.outcome), "\">", outline.outcome, "</span> ",
                   EscapeXml(outline.reason), "</h1>\n<p>", EscapeXml(outline.scope), "</p>\n");
  for (const auto& [title, table] : outline.sections) {
    absl::StrAppend(&page, "<h2>", title, "</h2>\n<div class=\"scroll\">",
                    table.Html(kMostPageRows), "</div>\n");
  }
  std::string plots;
  for (int i = 0; i < std::min(verdict.comparisons_size(), kMostPlots); ++i) {
    const v1::Comparison& comparison = verdict.comparisons(i);
    plots += Figure(comparison.benchmark().name(),
                    FormatSlowdown(comparison) + ", " + WhereOf(comparison),
                    BeforeAndAfterPlot(comparison));
  }
  std::string curves;
  for (const SizeCurve& curve : NcclSizeCurves(verdict))
    curves += Figure(curve.title, "Time against size; both scales are logarithmic", curve.svg);
  return absl::StrCat(page, Gallery("Before and after, worst first", plots),
                      Gallery("NCCL by message size", curves), "</html>\n");
}

}  // namespace gpugate
