#include "common/base/period.h"

#include "common/model/selectors.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

constexpr int64_t kNoonOfMarchFirst = 1772366400;  // 2026, in UTC; a Sunday.

TEST(PeriodTest, TimesAreReadAsPeopleAndSpreadsheetsWriteThem) {
  for (const char* text :
       {"2026-03-01T12:00:00Z", "2026-03-01t12:00:00.250z", "2026-03-01T14:00:00+02:00",
        "2026-03-01 12:00:00", "2026-03-01 12:00", "2026-03-01 07:00:00 -0500"}) {
    const Period period = ParseDateOrTime(text, absl::UTCTimeZone()).value_or(Period());
    EXPECT_EQ(absl::ToUnixSeconds(period.since), kNoonOfMarchFirst) << text;
  }
  for (const char* text :
       {"", "12.5", "03/01/2026", "2026-02-30", "infinite-future", "1969-12-31", "1772366400"})
    EXPECT_FALSE(ParseDateOrTime(text, absl::UTCTimeZone())) << text;
}

TEST(PeriodTest, UntilADayTakesInAllOfIt) {
  const absl::TimeZone zone = absl::LocalTimeZone();
  const absl::Time now = absl::FromCivil(absl::CivilHour(2026, 3, 1, 12), zone);
  const Period period = ParsePeriod("Tuesday", "2026-02-27", now).value();
  EXPECT_EQ(period.since, absl::FromCivil(absl::CivilDay(2026, 2, 24), zone));
  EXPECT_EQ(period.until, absl::FromCivil(absl::CivilDay(2026, 2, 28), zone));
  EXPECT_EQ(ParsePeriod("7d", "", now)->since, now - absl::Hours(168));
  EXPECT_THAT(ErrorOf(ParsePeriod("1d", "7d", now)), HasSubstr("ends before it starts"));
  EXPECT_THAT(ErrorOf(ParsePeriod("lately", "", now)), HasSubstr("\"lately\" is not a time"));
}

TEST(PeriodTest, SelectorsChooseTrialsByTime) {
  const v1::Stack stack;
  const TrialSet set = {.time = absl::FromUnixSeconds(kNoonOfMarchFirst), .stack = &stack};
  for (const auto& [text, matches] :
       std::map<std::string, bool>{{"time=2026-02-20..2026-03-05", true},
                                   {"time=2026-03-05..", false},
                                   {"time=..2026-03-05", true},
                                   {"time!=2026-02-20..2026-03-05", false},
                                   {"time>=2026-03-01T12:00:00Z", true},
                                   {"time>2026-03-01T12:00:00Z", false},
                                   {"time<2026-03-01T12:00:00Z", false},
                                   {"time<=2026-03-01T12:00:00Z", true},
                                   {"time=2026-02-20", false}}) {
    EXPECT_EQ(TrialSelector::Parse(text)->Matches(set), matches) << text;
  }
  EXPECT_THAT(ErrorOf(TrialSelector::Parse("time=2026-*")), HasSubstr("is not a time"));
}

}  // namespace
}  // namespace gpugate
