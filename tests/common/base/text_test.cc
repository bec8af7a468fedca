#include "common/base/text.h"

#include <algorithm>
#include <random>

#include "absl/strings/ascii.h"
#include "common/model/patterns.h"
#include "common/rpc/address.h"
#include "tests/support/testing.h"
#include "utf8_validity.h"

namespace gpugate {
namespace {

TEST(PrintableTest, KeepsTextAndEscapesControls) {
  EXPECT_EQ(Printable("größe 日本"), "größe 日本");
  EXPECT_EQ(Printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(Printable("\xc2\x9b!"), "\\xc2\\x9b!");
  EXPECT_EQ(Printable("cut \xe6\x97"), "cut \\xe6\\x97");
}

TEST(PrintableTest, MakesAnyBytesOneLineOfUtf8) {
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string bytes(random() % 16, '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
    const std::string text = Printable(bytes);
    ASSERT_TRUE(utf8_range::IsStructurallyValid(text));
    ASSERT_TRUE(std::ranges::none_of(text, absl::ascii_iscntrl));
    ASSERT_EQ(Printable(text), text);
  }
}

TEST(PatternTest, TakesInWholeSegmentsOnly) {
  EXPECT_TRUE(MatchesBenchmark("gemm", "gemm/bf16/8192"));
  EXPECT_TRUE(MatchesBenchmark("*/copy", "host/memory/copy"));
  EXPECT_FALSE(MatchesBenchmark("gemm/bf16/81", "gemm/bf16/8192"));
  EXPECT_FALSE(MatchesBenchmark("gemm", "host/gemm/fp64"));
}

TEST(AddressTest, OnlyLoopbackIsLocal) {
  for (const char* address : {"127.0.0.1:1", "127.9.9.9:1", "localhost:1", "[::1]:1", "unix:/s"}) {
    EXPECT_TRUE(IsLocal(address)) << address;
  }
  for (const char* address : {"0.0.0.0:1", "[::]:1", "127.example:1", "localhost.example:1"}) {
    EXPECT_FALSE(IsLocal(address)) << address;
  }
}

TEST(TextTest, LinesEndInAnyWay) {
  EXPECT_THAT(LinesOf("\xEF\xBB\xBFone\r\ntwo\rthree\n\nfive"),
              testing::ElementsAre("one", "two", "three", "", "five"));
}

}  // namespace
}  // namespace gpugate
