#include "cli/admin/backup/commands.h"
#include "cli/admin/migrate.h"
#include "cli/admin/nodes.h"
#include "cli/admin/pools.h"
#include "cli/admin/tenancy.h"
#include "cli/bench/bench.h"
#include "cli/configuration/fleet.h"
#include "cli/copy/copy.h"
#include "cli/forward.h"
#include "cli/install.h"
#include "cli/manual/commands.h"
#include "cli/mcp/stdio.h"
#include "cli/network/commands.h"
#include "cli/options.h"
#include "cli/secrets/commands.h"
#include "cli/server.h"
#include "cli/snapshots/commands.h"
#include "cli/supervise.h"
#include "cli/templates/commands.h"
#include "cli/ui.h"

namespace sandlot::cli {
namespace {

void addHostOptions(Options& options, ServerFlags& flags) {
  options.text("--cache-dir", "DIR", flags.cacheDir, "The folder for what can be built again",
               Options::requirePath);
  options.choice("--vmm", vmm::kKindNames, flags.vmm, "The virtual machine monitor");
  options.choice("--accel", vmm::kAcceleratorNames, flags.accelerator, "KVM, or emulation");
}

void addServeOptions(Options& options, ServerFlags& flags) {
  options.text("--listen", "HOST:PORT", flags.listen,
               "The API's address (127.0.0.1:8080); port 0 picks one", Options::requireAddress);
  options.text("--data-listen", "HOST:PORT", flags.dataListen,
               "The data plane's address (127.0.0.1:8090)", Options::requireAddress);
  options.flag("--keep-running", flags.keepRunning, "Leave sandboxes running at exit");
  options.flag("--allow-emulated-remote", flags.allowEmulatedRemote,
               "Listen beyond loopback even without KVM");
  options.choice("--log-level", log::kLevelNames, flags.logLevel, "How much to log (info)");
  options.choice("--log-format", log::kFormatNames, flags.logFormat, "The log's form (text)");
  options.text("--metrics-listen", "HOST:PORT", flags.metricsListen,
               "An address for /metrics and probes, with no key", Options::requireAddress);
}

void addFleetOptions(Options& options, ServerFlags& flags) {
  options.choice("--role", kRoleNames, flags.role, "Its part in a fleet (all)");
  options.text("--cluster-listen", "HOST:PORT", flags.clusterListen,
               "A node's address for gateways (0.0.0.0:8070)", Options::requireAddress);
  options.text("--advertise", "HOST[:PORT]", flags.advertise, "Where gateways reach that address",
               checkAdvertised);
  options.text("--node-name", "NAME", flags.nodeName, "A node's name (the host's)", checkNodeName);
}

void addSandboxOptions(Options& options, SandboxOptions& sandbox) {
  options.text("-t,--template", "NAME", sandbox.templateName, "The template or snapshot (base)");
  options.text("--name", "NAME", sandbox.name, "A name to find it by");
  options.number("--vcpu", "N", sandbox.vcpu, "Processors (the template's; 1 for base)");
  options.number("--memory", "MIB", sandbox.memoryMib, "Memory (the template's; 512 for base)");
  options.number("--disk", "MIB", sandbox.diskMib, "Writable disk (the template's; 4096 for base)");
  options.pairs("-e,--env", sandbox.environment, "A variable for all its commands; repeatable");
  options.pairs("--metadata", sandbox.metadata, "A label; repeatable");
}

void addProcessOptions(Options& options, CommandOptions& command) {
  options.text("-u,--user", "USER", command.user, "Whom the command runs as");
  options.text("-w,--workdir", "DIR", command.cwd, "Where it runs (the user's home)");
  options.text("--timeout", "TIME", command.timeout, "Kill it after this long, such as 30s",
               Options::requireDuration);
}

void declareRunning(Commands& line) {
  auto& sandbox = line.keep<SandboxOptions>();
  auto& command = line.keep<CommandOptions>();
  auto run =
      line.declare("run", "Run a command in a new sandbox, then delete it",
                   "sandlot run -- python3 -c 'print(6*7)'", {"-- COMMAND...", 0, 0, true}, [&] {
                     command.arguments = line.program;
                     return runInNewSandbox(line.flags, sandbox, command);
                   });
  addHostOptions(run, line.flags);
  addSandboxOptions(run, sandbox);
  addNetworkOptions(line, run, sandbox.further);
  addProcessOptions(run, command);

  auto create = line.declare("create", "Start a sandbox and print its id",
                             "sandlot create --name work --memory 1024", {},
                             [&] { return createSandbox(line.api(), sandbox, line.asJson); });
  addSandboxOptions(create, sandbox);
  addNetworkOptions(line, create, sandbox.further);
  line.addJson(create);

  auto exec =
      line.declare("exec", "Run a command in a sandbox", "sandlot exec -w /tmp work -- ls -l",
                   {"SANDBOX -- COMMAND...", 1, 1, true}, [&] {
                     command.arguments = line.program;
                     return execInSandbox(line.api(), line.operands[0], command);
                   });
  addProcessOptions(exec, command);
  exec.pairs("-e,--env", command.environment, "A variable; repeatable");

  line.declare("shell", "Open a login shell in a sandbox", "sandlot shell work",
               {.usage = "SANDBOX", .least = 1, .most = 1, .shell = true},
               [&] { return openShell(line.api(), line.operands[0]); });
}

void declareAccess(Commands& line) {
  auto& ports = line.keep<PortPair>();
  const auto readPorts = [&](const Words& words) {
    Options::require(words.size() >= 2, "name a sandbox and then a port, such as 3000");
    ports = PortPair::parse(words[1]);
  };
  line.declare("forward", "Forward a local TCP port into a sandbox",
               "sandlot forward work 8000:3000",
               {.usage = "SANDBOX [LOCAL:]PORT", .most = 2, .check = readPorts},
               [&] { return forwardPort(line.api(), line.operands[0], ports); });

  auto& user = line.keep<std::optional<std::string>>();
  auto copy = line.declare("cp", "Copy a file or folder into or out of a sandbox",
                           "sandlot cp data.csv work:/tmp\n  sandlot cp work:results .",
                           {.usage = "SOURCE TARGET", .most = 2, .check = checkCopyOperands}, [&] {
                             return copyFiles(line.api(), line.operands[0], line.operands[1], user);
                           });
  copy.text("-u,--user", "USER", user, "Whom to act as in the sandbox");

  auto& state = line.keep<std::optional<std::string>>();
  auto list =
      line.declare("ls", "List sandboxes, newest first", "sandlot ls --state running,paused", {},
                   [&] { return listSandboxes(line.api(), state, line.asJson); });
  list.text("--state", "STATE,...", state, "Only those in these states");
  line.addJson(list);

  auto& console = line.keep<bool>();
  auto inspect = line.declare(
      "inspect", "Describe a sandbox", "sandlot inspect work", {"SANDBOX", 1, 1},
      [&] { return inspectSandbox(line.api(), line.operands[0], console, line.asJson); });
  inspect.flag("--console", console, "Print its console log instead");
  line.addJson(inspect);
  inspect.excludeEachOther("--console", "--json");
}

void declareLifecycle(Commands& line) {
  const std::pair<std::string, std::string> verbs[] = {
      {"pause", "Freeze sandboxes in place"},
      {"suspend", "Save sandboxes to disk and free their memory"},
      {"wake", "Let paused or suspended sandboxes carry on"},
      {"stop", "Shut sandboxes down and keep their files"},
      {"start", "Boot stopped sandboxes from their files"},
      {"rm", "Delete sandboxes and their files"}};
  for (const auto& [verb, summary] : verbs) {
    auto options =
        line.declare(verb, summary, "sandlot " + verb + " work", {"SANDBOX...", 1, SIZE_MAX},
                     [&line, name = verb] {
                       return changeSandboxes(line.api(), name, line.operands, line.asJson);
                     });
    line.addJson(options);
  }
}

void declareHost(Commands& line) {
  auto server = line.declare("serve", "Run the server", "sandlot serve --listen 127.0.0.1:8080", {},
                             [&] { return serve(line.settings()); });
  addHostOptions(server, line.flags);
  addServeOptions(server, line.flags);
  addFleetOptions(server, line.flags);

  auto env = line.declare("env", "Print the variables that point clients at the running server",
                          "eval \"$(sandlot env)\"", {},
                          [&] { return printEnvironment(line.settings(), line.asJson); });
  line.addJson(env);

  declareUiCommand(line);

  auto mcp = line.declare("mcp", "Serve sandboxes to an AI agent, as MCP tools over stdio",
                          "claude mcp add sandlot -- sandlot mcp", {},
                          [&] { return serveMcp(line.flags); });
  addHostOptions(mcp, line.flags);

  auto checks =
      line.declare("doctor", "Show what this host can do, and how to mend it", "sandlot doctor", {},
                   [&] { return doctor(line.settings(), line.asJson); });
  addHostOptions(checks, line.flags);
  line.addJson(checks);

  auto builds = line.declare("prepare", "Build the kernel and the base template into the cache",
                             "sandlot prepare", {}, [&] { return prepare(line.settings()); });
  addHostOptions(builds, line.flags);

  auto& releasesUrl = line.keep<std::string>() = kFirecrackerReleases;
  const auto requireFirecracker = [](const Words& words) {
    Options::require(words == Words{"firecracker"}, "this command takes one word, firecracker");
  };
  auto install = line.declare("install", "Download Firecracker and its jailer into the data folder",
                              "sandlot install firecracker",
                              {.usage = "firecracker", .most = 1, .check = requireFirecracker},
                              [&] { return installFirecracker(line.settings(), releasesUrl); });
  install.text("--base-url", "URL", releasesUrl, "A mirror of Firecracker's releases",
               [](const std::string& given) { http::Url::parse(given); });

  auto& plan = line.keep<BenchOptions>();
  auto timing =
      line.declare("bench", "Measure what Sandlot adds to a VM", "sandlot bench --rounds 20", {},
                   [&] { return bench(line.settings(), plan, line.asJson); });
  addHostOptions(timing, line.flags);
  timing.number("--rounds", "N", plan.rounds, "How often to measure each (10)");
  timing.add("--only", "CASE", "One of " + benchCaseNames() + "; repeatable",
             [&](const std::string& given) { plan.select(given); });
  timing.number("--scale", "PERCENT", plan.scalePercent,
                "Use only this share of the counts and sizes, for a smoke test (100)");
  timing.text("--envd", "PATH", plan.envd, "E2B's agent, to compare with in the same VM",
              Options::requirePath);
  timing.text("--postgres", "URL", plan.postgresUrl, "A database for the fleet case's own schemas");
  line.addJson(timing);
}

}  // namespace

void declareCommands(Commands& commands) {
  commands.heading("Sandboxes");
  declareRunning(commands);
  declareAccess(commands);
  declareLifecycle(commands);
  declareSnapshotCommands(commands);
  commands.heading("Templates, network and secrets");
  declareTemplateCommands(commands);
  declareNetworkCommands(commands);
  declareSecretCommands(commands);
  commands.heading("This host");
  declareHost(commands);
  declareSupervise(commands);
  commands.heading("Administration");
  commands.family("admin", "Operate a running server");
  declareTenancyCommands(commands);
  declareNodeCommands(commands);
  declarePoolCommands(commands);
  declareMigrationCommands(commands);
  declareBackupCommands(commands);
  declareSystemTemplateCommands(commands);
  commands.heading("Help");
  declareManualCommands(commands);
}

}  // namespace sandlot::cli
