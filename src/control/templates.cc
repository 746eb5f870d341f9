#include "control/templates.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "image/built_in.h"
#include "store/releases.h"

namespace sandlot::control {
namespace {

constexpr std::string_view kBaseDescription =
    "Debian with Python, Node.js, git, a C toolchain and passwordless sudo";

Error unknownTemplate(std::string_view name) {
  return {Code::NotFound, fmt::format("there is no template named {}; GET /v1/templates lists "
                                      "those that there are, such as 'base'",
                                      quote(name))};
}

// `selector` is what follows the name: nothing, ":tag" or "@sha256:prefix".
bool matches(const store::Release& release, std::string_view selector) {
  if (selector.starts_with('@')) return release.digest.starts_with(selector.substr(1));
  const std::string_view tag =
      selector.empty() || selector == ":default" ? "latest" : selector.substr(1);
  return std::ranges::count(release.tags, tag) > 0;
}

}  // namespace

std::string canonicalTemplateName(std::string_view reference) {
  const std::string_view name = reference.substr(0, reference.find_first_of(":@"));
  return std::string(name == "seed" ? "base" : name);
}

Task<> Templates::installBuiltIn(image::Library& library) {
  try {
    const image::Release base = co_await image::obtainBaseTemplate(library);
    const store::Release record{base.digest, base.name, base.builtAt, base.toJson(), {"latest"}};
    co_await database_.write(
        [&](store::Transaction& transaction) { store::publishRelease(transaction, record); });
  } catch (const std::exception&) {
    installFailure_ = Error::current();
  }
  installed_ = true;
  installEnded_.notify();
  if (installFailure_) throw Error(*installFailure_);
}

Task<std::vector<store::Release>> Templates::releases(std::string name) {
  while (!installed_) co_await installEnded_.wait();
  auto found = co_await database_.read(
      [&](store::Transaction& transaction) { return store::releasesNamed(transaction, name); });
  if (found.empty()) throw installFailure_ ? Error(*installFailure_) : unknownTemplate(name);
  co_return found;
}

Task<image::Release> Templates::resolve(std::string reference) {
  const auto candidates = co_await releases(canonicalTemplateName(reference));
  const std::string selector =
      reference.substr(std::min(reference.find_first_of(":@"), reference.size()));
  for (const store::Release& release : candidates) {
    if (matches(release, selector)) co_return image::Release::fromJson(release.document);
  }
  throw Error(Code::FailedPrecondition,
              fmt::format("the template has no release {}; GET /v1/templates/{} lists its releases",
                          quote(reference), candidates.front().name))
      .with("reason", "template_release_not_found");
}

Task<image::Release> Templates::release(std::string name, std::string digest) {
  const auto candidates = co_await database_.read(
      [&](store::Transaction& transaction) { return store::releasesNamed(transaction, name); });
  const auto found = std::ranges::find(candidates, digest, &store::Release::digest);
  if (found == candidates.end()) throw unknownTemplate(name + "@" + digest);
  co_return image::Release::fromJson(found->document);
}

Task<std::vector<Template>> Templates::list() {
  while (!installed_) co_await installEnded_.wait();
  const auto names = co_await database_.read(
      [](store::Transaction& transaction) { return store::templateNames(transaction); });
  std::vector<Template> templates;
  for (const std::string& name : names) templates.push_back(co_await get(name));
  co_return templates;
}

Task<Template> Templates::get(std::string name) {
  const auto records = co_await releases(canonicalTemplateName(name));
  Template result{.name = records.front().name,
                  .createdAt = records.back().createdAt,
                  .updatedAt = records.front().createdAt};
  if (result.name == "base") result.description = kBaseDescription;
  for (const store::Release& record : records) {
    TemplateVariant variant{.release = image::Release::fromJson(record.document)};
    variant.reference = record.tags.empty() ? record.name + "@" + record.digest
                                            : record.name + ":" + record.tags.front();
    variant.snapshots = co_await node_.baseSnapshots(variant.release);
    result.variants.push_back(std::move(variant));
  }
  co_return result;
}

}  // namespace sandlot::control
