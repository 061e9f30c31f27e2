#include <csignal>
#include <filesystem>

#include "tests/support/fixtures.h"

namespace berth::test {
namespace {

Output check_config(const std::string& text) {
  const TemporaryDirectory folder;
  must(write_file(folder.path() + "/c.yaml", text));
  return berth({"config", "check", folder.path() + "/c.yaml"});
}

TEST_CASE("config check gives the file, the line and the nearest valid name") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"# comment\npol_interval: 1s\n",
       "c.yaml:2: unknown key 'pol_interval'; did you mean 'poll_interval'?"},
      {"pollInterval: 1s\n", "did you mean 'poll_interval'?"},
      {"\n\npoll_interval: fast\n", "c.yaml:3: poll_interval: 'fast' is not a duration"},
      {"poll_interval: 0s\n", "is not between 1ms and 24h"},
      {"poll_interval:\n", "c.yaml:1: poll_interval: expected one value"},
      {"nvml: true\nnvml: false\n", "c.yaml:2: nvml is set twice"},
      {"log_format: xml\n", "one of text, json"},
      {"export_labels: ['(']\n", "is not an RE2 expression"},
      {"silence:\n  - kind: split_cores\n",
       "c.yaml:2: unknown kind 'split_cores'; did you mean 'split_core'?"},
      {"silence:\n  - pod: a\n", "needs a kind"},
      {"listen: [a\n", "not valid YAML"},
      {"silence:\n\t- kind: split_core\n", "line 2 is indented with a tab"},
      {"nvml:\u00a0true\nlisten: none\n", "line 1 has a no-break space"},
      {"- a\n", "expected keys with values"},
      {"nvml: true\n---\nlisten: none\n", "c.yaml:3: a second YAML document"},
      {"listen: " + std::string(5000, '['), "nested too deeply"},
      {std::string("\xff\xfen\0v\0", 6), "UTF-16"}};
  for (const auto& test : cases) {
    const Output output = check_config(test.first);
    INFO(output.err);
    CHECK(output.status == 1);
    CHECK(has(output.err, test.second));
  }
  CHECK(occurrences(check_config("a: 1\nb: 2\n").err, "unknown key") == 2);
}

TEST_CASE("configs as people save them are valid") {
  for (const char* text : {"", "# nothing\n", "---\n---\nnvml: 'yes'\n...\n",
                           "\xef\xbb\xbfnvml: true\r\nremote_memory_share: \"0.5\"\r\n",
                           R"({"listen": "[::1]:9478", "kubelet_socket": "unix:///a"})",
                           "export_labels: &keys [app]\nexport_annotations: *keys\nsilence:\n"}) {
    const Output output = check_config(text);
    CHECK_MESSAGE(output.status == 0, output.err);
  }
}

TEST_CASE_FIXTURE(LoneKubelet, "a flag beats the environment, which beats the file") {
  const std::string file = root.path() + "/c.yaml";
  must(write_file(file, "kubelet_socket: [/from/file]\n"));
  const Words command = Words{"check", "--config", file} + flags();
  CHECK(has(berth(command).err, "/from/file"));
  CHECK(has(berth(Words{"check"} + flags(), {"BERTH_CONFIG=" + file}).err, "/from/file"));
  CHECK(has(berth(command, {"BERTH_KUBELET_SOCKET=/from/a,/from/b"}).err,
            "no socket at /from/a, /from/b\n"));
  CHECK(has(berth(command + Words{"--kubelet-socket=/flag/a", "--kubelet-socket=/flag/b"},
                  {"BERTH_KUBELET_SOCKET=/x"})
                .err,
            "no socket at /flag/a, /flag/b\n"));
  CHECK(has(berth(command, {"BERTH_NVML=maybe"}).err, "BERTH_NVML: 'maybe' is not"));
}

TEST_CASE_FIXTURE(
    LoneKubelet,
    "the config is reloaded on a ConfigMap's swap or SIGHUP, and a bad one changes nothing") {
  const std::string volume = root.path() + "/volume";
  int version = 0;
  const auto swap_in = [&](const std::string& text) {
    const std::string name = "..v" + std::to_string(++version);
    must(write_file(volume + '/' + name + "/config.yaml", text));
    std::filesystem::create_symlink(name, volume + "/..next");
    std::filesystem::rename(volume + "/..next", volume + "/..data");
  };
  swap_in("");
  std::filesystem::create_symlink("..data/config.yaml", volume + "/config.yaml");
  must(kubelet.start());
  Agent agent(flags() + Words{"--config", volume + "/config.yaml"});
  agent.wait_until_ready();
  CHECK(agent.node().findings_size() == 2);

  swap_in(
      "log_format: json\nplugin_dir: /elsewhere\nsilence: [{kind: split_core, namespace: ml}]\n");
  REQUIRE(eventually(
      [&] { return has(agent.log(), R"("level":"info","message":"config reloaded"})"); }));
  CHECK(eventually([&] { return summary(agent.node()) == "split_core info mesh-labnode"; }));
  CHECK(has(agent.log(), "plugin_dir has changed, which takes a restart"));

  swap_in("sile\"nce: []\n");
  REQUIRE(eventually([&] { return agent.metric("berth_config_last_reload_successful") == 0; }));
  CHECK(summary(agent.node()) == "split_core info mesh-labnode");
  CHECK(has(agent.log(), R"(config.yaml:1: unknown key 'sile\"nce')"));
  agent.process().signal(SIGHUP);
  CHECK(eventually([&] { return agent.metric("berth_config_reload_failures_total") == 2; }));

  swap_in("");
  CHECK(eventually([&] { return agent.metric("berth_config_last_reload_successful") == 1; }));
  CHECK(agent.node().findings_size() == 2);
}

TEST_CASE("config check applies the environment only when it is asked to") {
  const TemporaryDirectory folder;
  const std::string file = folder.path() + "/c.yaml";
  must(write_file(file, "log_format: json\n"));
  const std::string mistake = "BERTH_LOG_LEVEL=loud";
  CHECK(berth({"config", "check", file}, {mistake}).status == 0);
  CHECK(has(berth({"config", "check", "--with-environment", file}, {mistake}).err,
            "BERTH_LOG_LEVEL"));
  CHECK(berth({"config", "check", file}, {mistake, "BERTH_WITH_ENVIRONMENT=true"}).status == 1);
}

}  // namespace
}  // namespace berth::test
