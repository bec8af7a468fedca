#ifndef GPUGATE_TESTS_SUPPORT_TEST_DATABASE_H_
#define GPUGATE_TESTS_SUPPORT_TEST_DATABASE_H_

#include <optional>

#include "absl/log/check.h"
#include "common/base/environment.h"
#include "coordinator/store/leader_lock.h"

namespace gpugate {

// The server that tests/support/postgres.py has started, emptied for this test. Without one, tests
// run on SQLite.
inline std::optional<PostgresAddress> FreshTestServer() {
  PostgresAddress address = {.url = CurrentEnvironment()["GPUGATE_TEST_DATABASE"]};
  if (address.url.empty()) return std::nullopt;
  CHECK_OK(TakeLeaderLock(address, "test")
               .value()
               ->ExecuteScript("DROP SCHEMA IF EXISTS gpugate CASCADE"));
  return address;
}

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_TEST_DATABASE_H_
