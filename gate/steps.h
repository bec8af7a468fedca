// Finds where one series of costs stepped or crept. It has one cost for each run, oldest first.

#ifndef GPUGATE_GATE_STEPS_H_
#define GPUGATE_GATE_STEPS_H_

#include <optional>
#include <span>
#include <vector>

namespace gpugate {

// Two before a step and two after it.
inline constexpr int kFewestRunsForChanges = 4;

// How series of one benchmark behave when nothing happens to them.
struct SeriesNoise {
  double least = 0;   // No smaller shift is worth naming.
  double spread = 0;  // The standard deviation of one run.
  // How many runs in a row must agree before they are more than blips.
  int shortest_level = 2;
  // A shift of this size in the latest run is named before another run has confirmed it.
  double glaring = 0;
};

struct Step {
  int first = 0;  // The first run at the new level.
  double before = 0;
  double after = 0;
};

// From the differences between neighbours, which a step hardly moves.
double SpreadBetweenRuns(std::span<const double> costs);

// The sizes, of at least `least`, by which single runs stand out from both of their neighbours for
// no known reason. `changed[i]` says that something is known to have changed just before run i.
std::vector<double> BlipsIn(std::span<const double> costs, const std::vector<bool>& changed,
                            double least);

// A step is easier to believe where something has changed.
std::vector<Step> FindSteps(std::span<const double> costs, const std::vector<bool>& changed,
                            const SeriesNoise& noise);

// The drift from the first run to the last that is left once `steps` are taken out.
std::optional<Step> FindCreep(std::span<const double> costs, std::span<const Step> steps,
                              const SeriesNoise& noise);

}  // namespace gpugate

#endif  // GPUGATE_GATE_STEPS_H_
