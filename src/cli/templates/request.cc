#include <unistd.h>

#include <set>

#include "cli/secrets/input.h"
#include "cli/templates/build.h"
#include "cli/templates/upload.h"
#include "image/dockerfile/dockerfile.h"
#include "image/oci/reference.h"

namespace sandlot::cli {
namespace {

fs::path findDockerfile(const BuildOptions& options, const fs::path& context) {
  if (options.dockerfile) return *options.dockerfile;
  for (const char* name : {"Dockerfile", "dockerfile", "Containerfile"}) {
    if (fs::exists(context / name)) return context / name;
  }
  throw Error(Code::NotFound, fmt::format("there is no Dockerfile in {}; name one with --file, or "
                                          "build from an image with --from",
                                          quote(context.native())));
}

image::IgnoreRules ignoreRulesOf(const fs::path& dockerfile, const fs::path& context) {
  auto text = readFileIfPresent(dockerfile.native() + ".dockerignore");
  if (!text) text = readFileIfPresent(context / ".dockerignore");
  return image::IgnoreRules(text.value_or(""));
}

bool readsContext(const image::BuildPlan& plan) {
  for (const image::Stage& stage : plan.stages) {
    for (const image::Step& step : stage.steps) {
      const auto* copy = std::get_if<image::CopyStep>(&step.action);
      if (copy != nullptr && std::holds_alternative<image::UploadedFiles>(copy->from)) return true;
    }
  }
  return false;
}

// A password goes to one registry, and never to one that the user may not have meant.
void addLogin(const BuildOptions& options, const Words& images, json::object& request) {
  if (!options.username) return;
  std::set<std::string> registries;
  for (const std::string& name : images) registries.insert(image::Reference::parse(name).registry);
  Options::require(!registries.empty(), "--username is for a registry, and this build reads none");
  const std::string all = fmt::to_string(fmt::join(registries, ", "));
  Options::require(options.registry || registries.size() == 1,
                   "say with --registry which of these the login is for: " + all);
  const std::string registry = options.registry
                                   ? image::Reference::parse(*options.registry + "/x").registry
                                   : *registries.begin();
  Options::require(registries.contains(registry), "--registry must be one of: " + all);
  const std::string password = readSecretInput("Password", std::nullopt);
  Options::require(!password.empty(), "the password is empty; give it on standard input");
  request["registry_auth"].emplace_object()[registry] = {{"username", *options.username},
                                                         {"password", password}};
}

// The Dockerfile is planned here too, so that a mistake in it shows before a long upload.
Task<> addDockerfile(Api api, const BuildOptions& options, json::object& request) {
  const fs::path context = options.context.value_or(".");
  Options::require(fs::is_directory(context),
                   fmt::format("the context {} is not a folder; name a Dockerfile with --file",
                               quote(context.native())));
  const fs::path path = findDockerfile(options, context);
  const std::string text = path == "-" ? Fd(dup(STDIN_FILENO)).readToEnd() : readFile(path);
  const image::BuildPlan plan =
      image::planDockerfile(text, {options.arguments, options.target.value_or(""), "context"});
  Options::require(validUtf8(text) == text,
                   quote(path.native()) + " is not UTF-8; save it as that");
  request["dockerfile"] = text;
  request["build_args"] = json::value_from(options.arguments);
  if (options.target) request["target"] = *options.target;

  Words images;
  for (const image::Stage& stage : plan.stages) {
    if (const auto* from = std::get_if<image::FromImage>(&stage.origin)) {
      images.push_back(from->reference);
    }
  }
  addLogin(options, images, request);
  if (!readsContext(plan)) co_return;
  const std::string key = co_await uploadFolder(api, context, ignoreRulesOf(path, context));
  request["context"] = key;
}

Task<std::string> uploadArchive(Api api, fs::path path) {
  if (!fs::is_directory(path)) {
    Options::require(fs::is_regular_file(path), quote(path.native()) + " is not a file or folder");
    return uploadFile(std::move(api), path);
  }
  Options::require(fs::exists(path / "index.json") || fs::exists(path / "manifest.json"),
                   quote(path.native()) + " is not an OCI layout: it has no index.json");
  return uploadFolder(std::move(api), path, image::IgnoreRules(""));
}

Task<bool> isBuiltIn(ApiClient& api, const std::string& name) {
  try {
    const json::value record = co_await api.get(templatePath(name));
    co_return get<bool>(record, "built_in");
  } catch (const Error& error) {
    if (error.code() != Code::NotFound) throw;
    co_return false;
  }
}

json::object settingsOf(const BuildOptions& options) {
  json::object request;
  json::object resources;
  if (options.vcpu) resources["vcpu"] = *options.vcpu;
  if (options.memoryMib) resources["memory_mib"] = *options.memoryMib;
  if (options.diskMib) resources["disk_mib"] = *options.diskMib;
  if (!resources.empty()) request["resources"] = resources;
  if (!options.tags.empty()) request["tags"] = json::value_from(options.tags);
  if (options.startCommand) request["start_command"] = *options.startCommand;
  if (options.readyCommand) request["ready_command"] = *options.readyCommand;
  if (options.force) request["force"] = true;
  if (options.image) request["image"] = *options.image;
  if (options.parent) request["template"] = *options.parent;
  return request;
}

}  // namespace

Task<json::object> prepareBuild(Api api, BuildOptions options) {
  json::object request = settingsOf(options);
  if (options.namesOrigin()) {
    Words images;
    if (options.image && !options.archive) images.push_back(*options.image);
    addLogin(options, images, request);
    if (!options.archive) co_return request;
    const std::string key = co_await uploadArchive(api, *options.archive);
    request["archive"] = key;
    co_return request;
  }
  if (!options.namesDockerfile()) {
    const bool builtIn = co_await isBuiltIn(*api, options.name);
    if (builtIn) co_return request;
  }
  co_await addDockerfile(api, options, request);
  co_return request;
}

}  // namespace sandlot::cli
