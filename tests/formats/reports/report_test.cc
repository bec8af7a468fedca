#include "formats/reports/results_text.h"
#include "formats/reports/table.h"
#include "formats/reports/values.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

TEST(ValuesTest, HaveFourDigitsAndAPrefix) {
  EXPECT_EQ(FormatValue(4.27915e12, "B/s"), "4.279 TB/s");
  EXPECT_EQ(FormatValue(999.97e9, "FLOP/s"), "1.000 TFLOP/s");
  EXPECT_EQ(FormatValue(5.577e-4, "s"), "557.7 us");
  EXPECT_EQ(FormatValue(7200, "s"), "7200 s");
  EXPECT_EQ(FormatValue(1500, "tokens/s"), "1500 tokens/s");
  EXPECT_EQ(FormatChange(7.31), "+731%");
  EXPECT_EQ(FormatChange(-0.0321), "-3.2%");
  EXPECT_EQ(FormatTolerance(0.07), "7%");
}

TEST(TableTest, AlignsDropsEmptyColumnsAndDisarmsEscapes) {
  Table table({"NAME", "UNUSED", "N"});
  table.Add({"größe", "", "1"});
  table.Add({"\x1b", "", "2"});
  table.Add({"third", "", "3"});
  EXPECT_EQ(table.Text("", 2),
            "NAME   N\ngröße  1\n\\x1b   2\nand 1 more; --format json has all\n");
}

TEST(CsvTest, CellsStayTextInASpreadsheet) {
  EXPECT_EQ(CsvLine({"=1+1", "a,b", "say \"hi\"", "@x", "'q", "", "1e-05"}),
            "'=1+1,\"a,b\",\"say \"\"hi\"\"\",'@x,''q,,1e-05\n");
}

TEST(ResultsTextTest, GpuThatGaveAWrongResultWasMeasured) {
  const auto notice = [](const std::string& status) {
    return NoGpuNotice(std::array{FromText<v1::Trial>(
        "gpus { uuid: 'A' } measurements { gpus: 'A' status: " + status + " }")});
  };
  EXPECT_EQ(notice("STATUS_WRONG"), "");
  EXPECT_EQ(notice("STATUS_SKIPPED"), "No GPU was measured.\n");
}

}  // namespace
}  // namespace gpugate
