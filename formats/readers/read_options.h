#ifndef GPUGATE_FORMATS_READERS_READ_OPTIONS_H_
#define GPUGATE_FORMATS_READERS_READ_OPTIONS_H_

#include <string>

namespace gpugate {

// The user's answers to what a file may leave in doubt.
struct ReadOptions {
  // "point" or "comma". If it is empty, the file's own values settle the decimal mark.
  std::string decimal;
  // One of NcclTestNames(), for the tables of nccl-tests that do not show their collective.
  std::string collective;
  // The number of ranks, for the tables that come without a whole list of them.
  int ranks = 0;
  // Names the hosts of nccl-tests by their order, so that logs of one shape are trials of one
  // place.
  bool pool_hosts = false;

  char DecimalMark() const {
    if (decimal.empty()) return 0;
    return decimal == "point" ? '.' : ',';
  }
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_READ_OPTIONS_H_
