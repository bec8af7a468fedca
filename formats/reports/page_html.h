#ifndef GPUGATE_FORMATS_REPORTS_PAGE_HTML_H_
#define GPUGATE_FORMATS_REPORTS_PAGE_HTML_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/reports/outline.h"
#include "gpugate/v1/fleet.pb.h"

namespace gpugate {

// A report, or one of the coordinator's pages.
struct Page {
  struct Link {
    std::string text;
    std::string target;
  };
  // A square for each node.
  struct Tile {
    std::string node;
    std::string shade;  // A class of templates/page.html.
    std::string note;
  };
  struct TileGroup {
    std::string title;
    std::vector<Tile> tiles;
  };
  struct Command {
    std::string line;
    std::string job;
  };

  ReportOutline outline;
  std::vector<Link> menu;
  std::vector<TileGroup> tile_groups;
  std::vector<Link> legend;   // What each shade, which is the target, means.
  std::vector<Link> choices;  // Other views of the same thing.
  std::vector<Command> commands;
  const v1::Verdict* verdict = nullptr;        // To be plotted.
  std::span<const v1::HistorySeries> history;  // Likewise. Sorted by benchmark.
  // Shows a form that asks for a token, and then leads to this path.
  std::optional<std::string> sign_in_to;
  bool may_sign_out = false;
};

// It needs no other file, and has no script.
std::string PageHtml(const Page& page);

// Where the coordinator serves each of these. A node's name needs no escaping.
inline std::string NodePath(const std::string& node) { return "/nodes/" + node; }
inline std::string VerdictPath(int id) { return "/verdicts/" + std::to_string(id); }
inline std::string RolloutPath(int id) { return "/rollouts/" + std::to_string(id); }

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_REPORTS_PAGE_HTML_H_
