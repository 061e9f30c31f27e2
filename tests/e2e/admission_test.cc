#include <doctest/doctest.h>

#include <algorithm>

#include "tests/support/admission_cases.h"

namespace berth::test {
namespace {

nlohmann::json plan_case(const std::string& folder, const Words& flags = {}) {
  const Output output =
      berth(Words{"plan", "--from", folder, "-o", "json", folder + "/pods.json"} + flags);
  REQUIRE_MESSAGE(output.status < 2, output.err);
  nlohmann::json plan = nlohmann::json::parse(output.out);
  for (const auto& pod : plan["details"]) CHECK(pod["proven"] == true);
  bool refused = false;
  for (auto& pod : plan["pods"]) {
    CHECK_FALSE(pod["explanation"].get<std::string>().empty());
    pod.erase("explanation");
    refused = refused || pod["admitted"] == false;
  }
  CHECK(output.status == (refused ? 1 : 0));
  return plan["pods"];
}

// Returns how many cases have an expected result.
int check_cases(const std::string& cases_folder, const std::string& file) {
  const TemporaryDirectory folder;
  int checked = 0;
  for (const nlohmann::json& one : read_cases(cases_folder + file)) {
    INFO(one["id"].dump());
    write_case(one, cases_folder, folder.path());
    const nlohmann::json pods = plan_case(folder.path());
    if (!one.contains("expect")) continue;
    CHECK(pods.dump() == one["expect"].dump());
    ++checked;
    if (std::count(one["tags"].begin(), one["tags"].end(), "decisive:device-hint-nodes") > 0)
      CHECK(plan_case(folder.path(), {"--kubelet-version", "1.35"}) != one["expect"]);
  }
  return checked;
}

TEST_CASE("plan decides as the kubelet did on made-up machines") {
  CHECK(check_cases("tests/data/admission/", "cases.jsonl") == 87);
}

// Under a sanitizer, the largest of these cases come near the time limit of a plan.
TEST_SUITE("the kubelet's decisions on real machines, from ../shared/admission" *
           doctest::skip(!is_directory(kSharedCases))) {
  TEST_CASE("plan decides as the kubelet did in all 400 cases") {
    CHECK(check_cases(kSharedCases, "cases.jsonl") == 400);
    CHECK(check_cases(kSharedCases, "timing-cases.jsonl") == 5);
  }
}

}  // namespace
}  // namespace berth::test
