#include "control/templates.h"

#include <algorithm>
#include <span>

#include "control/catalog/base_snapshots.h"
#include "control/catalog/lookup.h"
#include "image/built_in.h"
#include "image/library_files.h"
#include "node/base_snapshots.h"
#include "store/depot/bundles.h"

namespace sandlot::control {
namespace {

struct BuiltIn {
  std::string_view name;
  std::string_view description;
  Task<image::Release> (*obtain)(image::Library&);
};

constexpr BuiltIn kBuiltIns[] = {
    {"base", "Debian with Python, Node.js, git, a C toolchain and passwordless sudo",
     image::obtainBaseTemplate},
    {"code-interpreter-v1", "base, with Jupyter kernels that serve E2B's code interpreter",
     image::obtainInterpreterTemplate},
};

const BuiltIn* findBuiltIn(std::string_view name) {
  const auto* found = std::ranges::find(kBuiltIns, name, &BuiltIn::name);
  return found != std::end(kBuiltIns) ? found : nullptr;
}

void recordBuiltIns(store::Transaction& transaction) {
  for (const BuiltIn& builtIn : kBuiltIns) {
    const store::TemplateKey key{"", std::string(builtIn.name)};
    auto record =
        store::findTemplate(transaction, key)
            .value_or(store::Template{.key = key, .createdAt = now(), .updatedAt = now()});
    if (record.description == builtIn.description) continue;
    record.description = builtIn.description;
    store::saveTemplate(transaction, record);
  }
}

TemplateVariant variantOf(const std::string& name, const store::Release& record) {
  TemplateVariant variant{.id = record.id,
                          .reference = name + "@" + record.digest,
                          .buildId = record.buildId,
                          .tags = record.tags,
                          .release = image::Release::fromJson(record.document)};
  if (record.tags.contains(std::string(kLatestTag))) {
    variant.reference = name + ":" + std::string(kLatestTag);
  } else if (!record.tags.empty()) {
    variant.reference = name + ":" + record.tags.begin()->first;
  }
  return variant;
}

ResolvedTemplate lookUp(store::Transaction& transaction, const std::string& organizationId,
                        const TemplateReference& wanted) {
  const store::Template record = requireTemplate(transaction, organizationId, wanted);
  const store::Release release = requireRelease(transaction, record.key, wanted);
  return {image::Release::fromJson(release.document), record.network, record.autoLifecycle};
}

// A fleet has the snapshots of all its platforms on record.
Template withVariants(store::Transaction& transaction, const store::Template& record,
                      bool isFleet) {
  Template result{.name = record.key.name,
                  .builtIn = record.key.organizationId.empty(),
                  .description = record.description,
                  .network = record.network,
                  .autoLifecycle = record.autoLifecycle,
                  .createdAt = record.createdAt,
                  .updatedAt = record.updatedAt};
  for (const store::Release& release : store::releasesOf(transaction, record.key)) {
    TemplateVariant& variant = result.variants.emplace_back(variantOf(result.name, release));
    if (!isFleet) continue;
    for (const json::value& document : store::bundlesOfRelease(transaction, release.digest)) {
      variant.snapshots.push_back(node::describeSnapshot(image::bundleFromJson(document)));
    }
  }
  return result;
}

Task<> addLocalSnapshots(node::Node& node, image::Library& library, std::span<Template> templates) {
  std::vector<image::Release> releases;
  for (const Template& each : templates) {
    for (const TemplateVariant& variant : each.variants) releases.push_back(variant.release);
  }
  SnapshotsByRelease snapshots = co_await usableSnapshots(node, library, releases);
  for (Template& each : templates) {
    for (TemplateVariant& variant : each.variants) {
      variant.snapshots = snapshots[variant.release.digest];
    }
  }
}

}  // namespace

std::string canonicalTemplateName(std::string_view reference) {
  return TemplateReference::parse(reference).name;
}

bool isBuiltInTemplate(std::string_view reference) {
  return findBuiltIn(canonicalTemplateName(reference)) != nullptr;
}

Task<> Templates::installBuiltIn(image::Library& library) {
  library_ = &library;
  try {
    co_await database_.write([](store::Transaction& transaction) { recordBuiltIns(transaction); });
    if (!nodeId_.empty()) co_await installInFleet();
    co_await makeBuiltIn("base");
  } catch (const std::exception&) {
    installFailure_ = Error::current();
  }
  installed_ = true;
  installEnded_.notify();
  if (installFailure_) throw Error(*installFailure_);
}

// The library sees to it that several callers make it only once.
Task<> Templates::makeBuiltIn(std::string name) {
  const BuiltIn* builtIn = findBuiltIn(name);
  if (builtIn == nullptr || library_ == nullptr || made_.contains(name)) co_return;
  const Hold held = hold();
  const image::Release release = co_await builtIn->obtain(*library_);
  if (!nodeId_.empty()) {
    co_await offerBuiltIn(release);
    made_.emplace(name, release);
    co_return;
  }
  const store::TemplateKey key{"", name};
  co_await database_.write([&](store::Transaction& transaction) {
    const std::string id =
        store::addRelease(transaction, key, release.digest, release.toJson(), "");
    store::setTag(transaction, key, std::string(kLatestTag), id);
  });
  if (made_.emplace(name, release).second) announce("", name);
}

Templates::Hold Templates::hold() {
  const auto began = holds_.insert(Deadline::clock::now());
  return {this, [began](Templates* self) { self->holds_.erase(began); }};
}

void Templates::announce(const std::string& organizationId, const std::string& name) const {
  for (const Listener& listener : listeners_) listener(organizationId, name);
}

Task<ResolvedTemplate> Templates::resolveWithDefaults(std::string organizationId,
                                                      std::string reference) {
  const auto wanted = TemplateReference::parse(reference);
  while (!installed_) co_await installEnded_.wait();
  if (installFailure_ && wanted.name == "base") throw Error(*installFailure_);
  co_await makeBuiltIn(wanted.name);
  if (node_ == nullptr) {
    co_return co_await database_.read([&](store::Transaction& transaction) {
      return lookUp(transaction, organizationId, wanted);
    });
  }
  const auto lock = co_await collecting_.lock();
  auto resolved = co_await database_.read(
      [&](store::Transaction& transaction) { return lookUp(transaction, organizationId, wanted); });
  co_await noteUse(resolved.release.digest);
  usedAt_[resolved.release.digest] = Deadline::clock::now();
  co_return resolved;
}

Task<std::optional<ResolvedTemplate>> Templates::peek(std::string organizationId,
                                                      std::string reference) {
  const auto wanted = TemplateReference::parse(reference);
  try {
    co_return co_await database_.read([&](store::Transaction& transaction) {
      return lookUp(transaction, organizationId, wanted);
    });
  } catch (const Error& error) {
    if (error.code() == Code::ServiceUnavailable || error.code() == Code::Internal) throw;
  }
  co_return std::nullopt;
}

Task<image::Release> Templates::resolve(std::string organizationId, std::string reference) {
  ResolvedTemplate resolved = co_await resolveWithDefaults(organizationId, reference);
  co_return std::move(resolved.release);
}

Task<image::Release> Templates::resolve(std::string reference) {
  return resolve("", std::move(reference));
}

Task<image::Release> Templates::release(std::string name, std::string digest) {
  // Noted first: whoever asks knows the digest from a record, which has kept it until now.
  usedAt_[digest] = Deadline::clock::now();
  const auto document = co_await database_.read([&](store::Transaction& transaction) {
    return store::findReleaseDocument(transaction, digest);
  });
  if (!document) throw Error(Code::NotFound, "there is no release " + name + "@" + digest);
  if (!nodeId_.empty() && !noted_.contains(digest)) {
    const auto lock = co_await collecting_.lock();
    co_await noteUse(digest);
  }
  co_return image::Release::fromJson(*document);
}

Task<std::vector<Template>> Templates::list(std::string organizationId, std::string after,
                                            size_t limit) {
  while (!installed_) co_await installEnded_.wait();
  const bool isFleet = !speaker_.empty();
  auto templates = co_await database_.read([&](store::Transaction& transaction) {
    std::vector<Template> found;
    for (const auto& name : store::templateNames(transaction, organizationId, after, limit)) {
      const auto record = requireTemplate(transaction, organizationId, {.name = name});
      found.push_back(withVariants(transaction, record, isFleet));
    }
    return found;
  });
  if (!isFleet) co_await addLocalSnapshots(*node_, *library_, templates);
  co_return templates;
}

Task<Template> Templates::get(std::string organizationId, std::string name) {
  while (!installed_) co_await installEnded_.wait();
  const auto record = co_await database_.read([&](store::Transaction& transaction) {
    return requireTemplate(transaction, organizationId, TemplateReference::parse(name));
  });
  co_return co_await describe(record);
}

Task<Template> Templates::getByRelease(std::string organizationId, std::string releaseId) {
  const auto name = co_await database_.read([&](store::Transaction& transaction) {
    return store::templateOfRelease(transaction, organizationId, releaseId);
  });
  if (!name) throw Error(Code::NotFound, "there is no release " + releaseId);
  co_return co_await get(organizationId, *name);
}

Task<Template> Templates::describe(store::Template record) {
  const bool isFleet = !speaker_.empty();
  Template result = co_await database_.read(
      [&](store::Transaction& transaction) { return withVariants(transaction, record, isFleet); });
  if (!isFleet) co_await addLocalSnapshots(*node_, *library_, std::span(&result, 1));
  co_return result;
}

}  // namespace sandlot::control
