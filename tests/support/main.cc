#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>
#include <iostream>
#include <set>

#include "providers/hardware/hardware.h"

namespace {

// Names the suites that were skipped, and closes with a line that any CI can read.
class Tally final : public doctest::IReporter {
 public:
  explicit Tally(const doctest::ContextOptions& /*options*/) {}

  static inline std::string summary;

  void test_case_skipped(const doctest::TestCaseData& test) override {
    if (!test.m_skip) return;
    ++skipped_;
    suites_.insert(test.m_test_suite);
  }
  void test_run_end(const doctest::TestRunStats& stats) override {
    for (const std::string& suite : suites_) summary += "skipped: " + suite + '\n';
    summary += std::to_string(stats.numTestCasesPassingFilters - stats.numTestCasesFailed) +
               " passed, " + std::to_string(stats.numTestCasesFailed) + " failed" +
               (skipped_ > 0 ? ", " + std::to_string(skipped_) + " skipped\n" : "\n");
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*data*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}

 private:
  int skipped_ = 0;
  std::set<std::string> suites_;
};

REGISTER_LISTENER("tally", 1, Tally);

}  // namespace

int main(int argc, char** argv) {
  ::setenv("RC_PARAMS", "seed=1", 0);  // NOLINT(concurrency-mt-unsafe): there is one thread yet.
  berth::prepare_hwloc("");
  const int status = doctest::Context(argc, argv).run();
  std::cout << Tally::summary << std::flush;
  std::_Exit(status);  // gRPC's threads are still running.
}
