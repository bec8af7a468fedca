#include "formats/reports/verdict_formats.h"

#include "pugixml.hpp"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

std::string XPath(const std::string& xml, const char* query) {
  pugi::xml_document document;
  EXPECT_TRUE(document.load_string(xml.c_str())) << xml;
  return pugi::xpath_query(query).evaluate_string(document);
}

TEST(JunitTest, OnlyAPassIsGreen) {
  const auto red_cases = [](v1::Outcome outcome) {
    v1::Verdict verdict;
    verdict.set_outcome(outcome);
    return XPath(VerdictJunit(verdict), "concat(count(//failure), count(//error))");
  };
  EXPECT_EQ(red_cases(v1::OUTCOME_PASS), "00");
  EXPECT_EQ(red_cases(v1::OUTCOME_FAIL), "10");
  EXPECT_EQ(red_cases(v1::OUTCOME_INCONCLUSIVE), "01");
  EXPECT_THAT(XPath(VerdictJunit({}), "//testcase/skipped/@message"), StartsWith("BASELINE"));
}

TEST(JunitTest, PassThatRestsOnAWaiverSaysSo) {
  const std::string xml = VerdictJunit(FromText<v1::Verdict>(R"(
      outcome: OUTCOME_PASS
      caveats { kind: "unchanged_stack" message: "nothing changed" }
      comparisons { benchmark { name: "gemm" } assessment: ASSESSMENT_WAIVED waiver: "bug 12" })"));
  EXPECT_THAT(XPath(xml, "//testcase[@name='gemm']/skipped/@message"), HasSubstr("waiver: bug 12"));
  EXPECT_THAT(XPath(xml, "//testcase[@name='verdict']/skipped/@message"),
              AllOf(StartsWith("PASS"), HasSubstr("waiver")));
  EXPECT_THAT(XPath(xml, "//testsuite/system-out"), HasSubstr("nothing changed"));
  EXPECT_EQ(XPath(xml, "concat(//@tests, //@failures, //@errors, //@skipped)"), "2002");
}

TEST(VerdictFormatsTest, UsersTextStaysText) {
  auto verdict = FromText<v1::Verdict>(R"(
      outcome: OUTCOME_FAIL
      comparisons { assessment: ASSESSMENT_REGRESSED baseline: 1 candidate: 2 })");
  verdict.mutable_comparisons(0)->mutable_benchmark()->set_name("<i>\"{{ 1 }}&\x01\n\xff\uffff");
  EXPECT_EQ(XPath(VerdictJunit(verdict), "//testcase/@name"), "<i>\"{{ 1 }}&\\x01\\x0a\\xff\ufffd");
  EXPECT_THAT(VerdictHtml(verdict),
              AllOf(HasSubstr("\">&lt;i&gt;&quot;{{ 1 }}&amp;\\x01\\x0a\\xff\ufffd</td>"),
                    Not(HasSubstr("<i>")), Not(HasSubstr("\x01")), Not(HasSubstr("\xff"))));
}

TEST(VerdictHtmlTest, SlowerIsUpForARateAsForATime) {
  for (const auto& [better, slower] : {std::pair(v1::BETTER_HIGHER, 1), {v1::BETTER_LOWER, 4}}) {
    v1::Verdict verdict;
    for (const char* name : {"nccl/all_reduce/8B", "nccl/all_reduce/1MiB"}) {
      v1::Comparison& comparison = *verdict.add_comparisons();
      comparison.mutable_benchmark()->set_name(name);
      comparison.mutable_benchmark()->set_better(better);
      comparison.set_baseline(2);
      comparison.add_baseline_values(2);
      comparison.set_candidate(slower);
      comparison.add_candidate_values(slower);
    }
    const std::string html = VerdictHtml(verdict);
    const std::string plots = html.substr(html.find("<h2>Before and after"));
    // Two plots of trials and one curve. In SVG, y grows downwards.
    EXPECT_EQ(XPath("<html>" + plots,
                    "count(//svg[circle[@class='after'][1]/@cy < circle[@class='before'][1]/@cy]"
                    "[text = '↑ slower'])"),
              "3");
  }
}

TEST(VerdictHtmlTest, LongTableIsCutAndSaysSo) {
  v1::Verdict verdict;
  verdict.set_outcome(v1::OUTCOME_INCONCLUSIVE);
  for (int i = 1; i <= 203; ++i) verdict.add_advice(std::to_string(i));
  EXPECT_THAT(VerdictHtml(verdict),
              AllOf(HasSubstr(">200</td>"), Not(HasSubstr(">201</td>")),
                    HasSubstr("and 3 more; --format json has all</div>"), Not(HasSubstr("<th>"))));
}

}  // namespace
}  // namespace gpugate
