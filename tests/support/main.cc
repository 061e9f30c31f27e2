#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>
#include <iostream>

#include "providers/hardware/hardware.h"

namespace {

// Prints a line with the suite of each test that is skipped, for scripts/test.sh to sum up.
class SkipReporter final : public doctest::IReporter {
 public:
  explicit SkipReporter(const doctest::ContextOptions& /*options*/) {}

  void test_case_skipped(const doctest::TestCaseData& test) override {
    if (test.m_skip) std::cout << "skipped: " << test.m_test_suite << '\n';
  }

  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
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
};

REGISTER_LISTENER("skips", 1, SkipReporter);

}  // namespace

int main(int argc, char** argv) {
  ::setenv("RC_PARAMS", "seed=1", 0);  // NOLINT(concurrency-mt-unsafe): there is one thread yet.
  berth::prepare_hwloc("");
  const int status = doctest::Context(argc, argv).run();
  std::cout << std::flush;
  std::_Exit(status);  // gRPC's threads are still running.
}
