#include "cli/templates/commands.h"

#include "cli/output.h"
#include "cli/templates/build.h"
#include "image/oci/sizes.h"

namespace sandlot::cli {
namespace {

constexpr size_t kShortDigest = 19;  // "sha256:" and twelve digits.

// NAME, NAME:TAG or NAME@DIGEST.
struct Named {
  explicit Named(const std::string& text) : name(text.substr(0, text.find_first_of(":@"))) {
    Options::requireText(text);
    if (name.size() < text.size()) release = text.substr(name.size() + 1);
    byDigest = text[name.size()] == '@';
    Options::require(!name.empty() && (name == text || !release.empty()),
                     quote(text) + " is not a template's name, with or without :TAG");
  }

  std::string name;
  std::string release;
  bool byDigest = false;
};

std::string tagPath(const std::string& name, const std::string& tag) {
  return templatePath(name) + "/tags/" + http::percentEncode(tag);
}

std::string tagsOf(const json::value& release) {
  const auto tags = get<Words>(release, "tags");
  return tags.empty() ? "-" : fmt::to_string(fmt::join(tags, ","));
}

std::string sizeOf(const json::value& release) {
  return image::mebibytes(get<uint64_t>(release, "artifact_size_bytes"));
}

Task<int> listTemplates(Api api, bool asJson) {
  const json::array templates = co_await api->listAll("/templates");
  std::vector<Words> rows{{"NAME", "TAGS", "DIGEST", "SIZE", "BUILT"}};
  for (const json::value& record : templates) {
    const std::string name = getText(record, "name");
    const size_t before = rows.size();
    for (const json::value& release : record.at("variants").as_array()) {
      if (release.at("tags").as_array().empty()) continue;
      rows.push_back({name, tagsOf(release),
                      getText(release, "content_hash").substr(0, kShortDigest), sizeOf(release),
                      getText(release, "built_at")});
    }
    if (rows.size() == before) rows.push_back({name, "-", "-", "-", "-"});
  }
  print(asJson ? formatJson(templates) + "\n" : formatTable(rows));
  co_return 0;
}

std::string describe(const json::value& release) {
  const json::value& shape = release.at("resources");
  std::vector<Words> rows{
      {"Release", getText(release, "content_hash")},
      {"Tags", tagsOf(release)},
      {"Built", getText(release, "built_at")},
      {"Size", sizeOf(release)},
      {"Shape",
       fmt::format("{} vCPU, {} MiB of memory, {} MiB of disk", get<int64_t>(shape, "vcpu"),
                   get<int64_t>(shape, "memory_mib"), get<int64_t>(shape, "disk_mib"))}};
  for (const auto& [label, key] :
       {std::pair{"User", "user"}, std::pair{"Workdir", "workdir"},
        std::pair{"Start command", "start_command"}, std::pair{"Ready command", "ready_command"}}) {
    if (const auto text = getOptional<std::string>(release, key)) rows.push_back({label, *text});
  }
  for (const auto& [name, value] : get<StringMap>(release, "env")) {
    rows.push_back({"Env", name + "=" + value});
  }
  return formatTable(rows);
}

Task<int> inspectTemplate(Api api, std::string name, bool asJson) {
  const json::value record = co_await api->get(templatePath(name));
  std::string text = printable(getText(record, "name")) + "\n";
  for (const json::value& release : record.at("variants").as_array()) {
    text += "\n" + describe(release);
  }
  print(asJson ? formatJson(record) + "\n" : text);
  co_return 0;
}

Task<int> tagRelease(Api api, Named source, std::string tag, bool asJson) {
  const json::value body =
      json::object{{"target", source.release.empty() ? "latest" : source.release}};
  const json::value record = co_await api->send("PUT", tagPath(source.name, tag), body);
  print(asJson ? formatJson(record) + "\n" : printable(source.name + ":" + tag) + "\n");
  co_return 0;
}

Task<> remove(ApiClient& api, const Named& named) {
  const std::string path =
      named.release.empty() ? templatePath(named.name) : tagPath(named.name, named.release);
  const auto call = co_await api.start("DELETE", path, 0);
  co_await call->end();
  co_await api.awaitSuccess(*call);
}

Task<int> removeTemplates(Api api, Words references) {
  int status = 0;
  for (const std::string& reference : references) {
    const Named named(reference);
    const auto failure = co_await attempt(remove(*api, named));
    if (!failure) continue;
    complain(failure->what());
    status = exit_code::kFailure;
  }
  co_return status;
}

Task<int> collectGarbage(Api api, bool all, bool asJson) {
  const json::value body = json::object{{"all", all}};
  const json::value taken = co_await api->send("POST", "/admin/api/v1/gc", body);
  print(asJson ? formatJson(taken) + "\n"
               : fmt::format("Removed {} releases and {} files, and freed {}\n",
                             get<uint64_t>(taken, "releases"), get<uint64_t>(taken, "blobs"),
                             image::mebibytes(get<uint64_t>(taken, "bytes_freed"))));
  co_return 0;
}

void takeBuildOperands(const Words& words, BuildOptions& build) {
  Options::require(!words.empty(), "name the template");
  const Named named(words[0]);
  Options::require(!named.byDigest, "a build takes NAME or NAME:TAG");
  build.name = named.name;
  if (!named.release.empty()) build.tags.push_back(named.release);
  if (words.size() > 1) build.context = words[1];
  Options::require(!build.namesOrigin() || !build.namesDockerfile(),
                   "a context, --file, --build-arg and --target are for a Dockerfile; they do not "
                   "go with --from, --from-archive or --from-template");
  Options::require(build.username || !build.registry, "--registry needs --username");
  Options::require(!build.username || build.dockerfile != "-",
                   "standard input cannot hold both the Dockerfile and the password");
}

void declareBuild(Commands& line) {
  auto& build = line.keep<BuildOptions>();
  auto options = line.declare(
      "template build", "Build a template from a Dockerfile or an image",
      "sandlot template build web ./web\n  sandlot template build py --from python:3.12-slim\n"
      "  sandlot template build code-interpreter-v1",
      {.usage = "NAME[:TAG] [CONTEXT]",
       .most = 2,
       .check = [&](const Words& words) { takeBuildOperands(words, build); }},
      [&] { return buildTemplate(line.api(), build, line.asJson); });
  options.text("-f,--file", "PATH", build.dockerfile, "The Dockerfile (CONTEXT/Dockerfile), or -",
               Options::requirePath);
  options.pairs("--build-arg", build.arguments, "A value for an ARG; repeatable");
  options.text("--target", "STAGE", build.target, "The stage to build (the last)");
  options.text("--from", "IMAGE", build.image, "An image, in place of a Dockerfile");
  options.text("--from-archive", "PATH", build.archive,
               "An OCI layout, or what `docker save` wrote", Options::requirePath);
  options.text("--from-template", "NAME", build.parent, "Another template");
  options.excludeEachOther("--from-template", "--from");
  options.excludeEachOther("--from-template", "--from-archive");
  options.text("--username", "USER", build.username,
               "Log in to the registry; the password is read from standard input",
               [](const std::string& given) {
                 Options::require(given.find(':') == std::string::npos,
                                  "give the password on standard input, and not here");
                 Options::requireText(given);
               });
  options.text("--registry", "HOST", build.registry, "Which registry, if there are several");
  options.text("--start-command", "COMMAND", build.startCommand, "Running in every new sandbox");
  options.text("--ready-command", "COMMAND", build.readyCommand, "Succeeds once that one is ready");
  options.number("--vcpu", "N", build.vcpu, "Processors, for the build and its sandboxes");
  options.number("--memory", "MIB", build.memoryMib, "Memory, likewise");
  options.number("--disk", "MIB", build.diskMib, "Writable disk, likewise");
  options.words("--tag", "TAG", build.tags, "A tag for the release (latest); repeatable");
  options.flag("--no-cache", build.force, "Run every step again");
  line.addJson(options);
}

}  // namespace

void declareTemplateCommands(Commands& line) {
  line.family("template", "Build and manage what sandboxes start from");
  declareBuild(line);

  auto list = line.declare("template ls", "List templates and their tags", "sandlot template ls",
                           {}, [&] { return listTemplates(line.api(), line.asJson); });
  line.addJson(list);

  auto inspect = line.declare(
      "template inspect", "Describe a template's releases", "sandlot template inspect web",
      {.usage = "NAME", .least = 1, .most = 1, .missing = "name a template"},
      [&] { return inspectTemplate(line.api(), Named(line.operands[0]).name, line.asJson); });
  line.addJson(inspect);

  auto tag = line.declare(
      "template tag", "Make or move a tag", "sandlot template tag web:latest stable",
      {.usage = "NAME[:TAG|@DIGEST] TAG",
       .least = 2,
       .most = 2,
       .missing = "name a release and a tag"},
      [&] {
        return tagRelease(line.api(), Named(line.operands[0]), line.operands[1], line.asJson);
      });
  line.addJson(tag);

  const auto refuseDigests = [](const Words& words) {
    for (const std::string& word : words) {
      Options::require(!Named(word).byDigest,
                       "a release cannot be deleted by itself; remove its tags, and gc takes it");
    }
  };
  line.declare("template rm", "Delete templates, or only tags", "sandlot template rm web:old py",
               {.usage = "NAME[:TAG]...",
                .least = 1,
                .most = SIZE_MAX,
                .missing = "name a template",
                .check = refuseDigests},
               [&] { return removeTemplates(line.api(), line.operands); });

  auto& all = line.keep<bool>();
  auto collect = line.declare("template gc", "Free the disk space that nothing needs any more",
                              "sandlot template gc --all", {},
                              [&] { return collectGarbage(line.api(), all, line.asJson); });
  collect.flag("--all", all, "Also what is less than a week old");
  line.addJson(collect);
}

}  // namespace sandlot::cli
