// Replays the fuzzer's seeds, and the inputs with which it has found faults. A file's name says
// whether it is to be accepted.

#include "common/base/files.h"
#include "tests/fuzz/parsers.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

class FuzzCorpusTest : public testing::TestWithParam<FuzzedParser> {};

TEST_P(FuzzCorpusTest, EachInputIsAcceptedOrRefusedAsNamed) {
  int accepted = 0;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(
           std::filesystem::path(GPUGATE_FUZZ_CORPUS) / GetParam().name)) {
    const bool good = file.filename().string().starts_with("accepted-");
    EXPECT_EQ(GetParam().parse(ReadFile(file).value()), good) << file;
    accepted += good ? 1 : 0;
  }
  EXPECT_GT(accepted, 0);
}

INSTANTIATE_TEST_SUITE_P(, FuzzCorpusTest,
                         testing::ValuesIn(FuzzedParsers().begin(), FuzzedParsers().end()),
                         [](const auto& test) { return std::string(test.param.name); });

}  // namespace
}  // namespace gpugate
