#include "formats/reports/links_text.h"

#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"

namespace gpugate {
namespace {

std::string HowSlow(const v1::SlowPair& pair) {
  return pair.has_slowdown() ? FormatChange(pair.slowdown()) : "failed";
}

}  // namespace

std::string LinksText(const v1::LinkReport& report) {
  std::map<std::string, std::vector<std::string>> evidence;
  for (const v1::SlowPair& pair : report.slow_pairs()) {
    for (const int end : {0, 1}) {
      evidence[pair.nodes(end)].push_back(
          absl::StrCat(HowSlow(pair), " with ", pair.nodes(1 - end)));
    }
  }
  Table table({"FINDING", "WHERE", "TIME AGAINST A HEALTHY PAIR"});
  for (const std::string& node : report.slow_nodes())
    table.Add({"slow node", node, FormatFirst(evidence[node])});
  for (const v1::SlowPair& link : report.slow_links()) {
    table.Add({"slow link", absl::StrJoin(link.nodes(), " - "), HowSlow(link)});
  }
  for (const std::string& node : report.undecided_nodes()) {
    table.Add({"undecided", node,
               evidence[node].empty() ? "too few pairs to compare" : FormatFirst(evidence[node])});
  }
  return absl::StrCat(Counted(report.slow_nodes_size(), "slow node"), ", ",
                      Counted(report.slow_links_size(), "slow link"), " and ",
                      Counted(report.healthy_nodes_size(), "healthy node"), ", after ",
                      Counted(report.rounds(), "round"), ".\n",
                      table.empty() ? "" : "\n" + table.Text());
}

}  // namespace gpugate
