#include "image/oci/source.h"

#include <fmt/format.h>

#include "base/defer.h"
#include "base/text.h"
#include "image/layers/merge.h"
#include "image/layers/tar_file.h"
#include "image/oci/pull.h"
#include "image/oci/saved_image.h"

namespace sandlot::image {
namespace {

constexpr const char* kKind = "image";
// Part of every recipe. Raise it when the same image would convert to something else.
constexpr int kConversion = 2;
constexpr const char* kRootName = "root.img";
constexpr const char* kConfigName = "config.json";
constexpr const char* kWorkName = "work";

Task<> mergeInto(fs::path folder, std::vector<fs::path> tars, LayerLimits limits,
                 ImageWatch watch) {
  watch.log(fmt::format("merging {} layers", tars.size()));
  const MergeOptions options{.limits = limits, .stop = watch.stop};
  co_await mergeLayers(std::move(tars), folder / kRootName, options);
  co_await offload([&] { fs::remove_all(folder / kWorkName); });
}

Task<> convertPulled(fs::path folder, const Registry& registry, const Manifest& manifest,
                     LayerLimits limits, ImageWatch watch) {
  uint64_t room = limits.unpackedBytes;
  for (const Descriptor& layer : manifest.layers) {
    if (layer.size > room) {
      refuseImage(
          fmt::format("the image is larger than the limit of {} MiB", limits.unpackedBytes >> 20));
    }
    room -= layer.size;
  }
  const fs::path work = folder / kWorkName;
  co_await offload([&] { makePrivateFolder(work); });
  auto tars = co_await downloadLayers(registry.access(), manifest.layers, work, watch);
  co_await mergeInto(folder, std::move(tars), limits, watch);
}

Task<> convertSaved(fs::path folder, fs::path archive, std::string reference, LayerLimits limits,
                    ImageWatch watch) {
  const SavedImage saved = co_await pullWorkers().run([&] {
    makePrivateFolder(folder / kWorkName);
    SavedImage image = readSavedImage(archive, reference, folder / kWorkName, limits, watch.stop);
    parseConfig(image.config);
    writeFile(folder / kConfigName, image.config);
    return image;
  });
  co_await mergeInto(folder, saved.layers, limits, watch);
}

Image imageOf(const Bundle& bundle, const std::string& config, const ImageWatch& watch) {
  Image image{digestOf(config), parseConfig(config), bundle.blobs.at(kRootName), bundle.sizeBytes};
  if (image.config.hasTriggers) watch.log("the image's ONBUILD instructions are not run");
  return image;
}

}  // namespace

RegistryLogin googleLogin(std::string serviceAccountJson) {
  return {"_json_key", std::move(serviceAccountJson)};
}

Images::Images(Library& library, ImageOptions options, AddressCheck mayDial)
    : library_(library), options_(std::move(options)), mayDial_(std::move(mayDial)) {
  validate(options_);
}

std::optional<std::string> Images::localTemplate(std::string_view reference) const {
  const Reference wanted = Reference::parse(reference);
  for (const auto& [image, name] : options_.templates) {
    if (Reference::parse(image) == wanted) return name;
  }
  for (const char* builtIn : {"base", "code-interpreter-v1"}) {
    if (Reference::parse(builtIn) == wanted) return builtIn;
  }
  return std::nullopt;
}

Task<Image> Images::pull(std::string reference, std::optional<RegistryLogin> login,
                         ImageWatch watch) {
  if (!watch.log) watch.log = [](const std::string&) {};
  const Reference named = Reference::parse(reference);
  const Reference asked = named.mirrored(options_.mirrors);
  watch.log(fmt::format("pulling {}{}", named.text(),
                        asked == named ? "" : " from the mirror " + asked.text()));
  try {
    Registry registry({asked, std::move(login), options_.plainHttp, mayDial_, watch.stop});
    const Manifest manifest = co_await pullWorkers().run([&] { return registry.manifest(); });
    const std::string config =
        co_await pullWorkers().run([&] { return registry.document(manifest.config); });
    for (const std::string& warning : registry.warnings()) {
      watch.log("the registry warns: " + quote(warning));
    }
    parseConfig(config);

    // Anybody's registry can list the digests of another's private layers. So a conversion serves
    // only those whom the very repository that it came from has let in.
    std::string recipe = fmt::format("{} {}/{}", kConversion, asked.registry, asked.repository);
    for (const Descriptor& layer : manifest.layers) recipe += " " + layer.digest;
    const Library::Maker convert = [&](fs::path folder) {
      return convertPulled(std::move(folder), registry, manifest, options_.limits, watch);
    };
    const Bundle bundle = co_await convertOnce(recipe, convert, watch);
    co_return imageOf(bundle, config, watch);
  } catch (const Error& error) {
    throwIfStopped(watch.stop);
    throw Error(error.code(), fmt::format("cannot pull {}: {}", named.text(), error.what()));
  }
}

Task<Image> Images::load(std::string organizationId, fs::path archive, std::string reference,
                         ImageWatch watch) {
  if (!watch.log) watch.log = [](const std::string&) {};
  watch.log("reading the image's archive");
  // Another upload may take the path at any time. What is converted must be what was hashed.
  const Fd file = co_await offload([&] { return openFile(archive); });
  const fs::path held = fmt::format("/proc/self/fd/{}", file.get());
  const std::string digest = co_await pullWorkers().run([&] { return digestFile(held); });
  const std::string recipe =
      fmt::format("{} archive {} {} {}", kConversion, organizationId, digest, reference);
  const Library::Maker convert = [&](fs::path folder) {
    return convertSaved(std::move(folder), held, reference, options_.limits, watch);
  };
  const Bundle bundle = co_await convertOnce(recipe, convert, watch);
  const std::string config =
      co_await offload([&] { return readFile(library_.blob(bundle.blobs.at(kConfigName))); });
  co_return imageOf(bundle, config, watch);
}

// A build that waits for another's conversion can be cancelled meanwhile.
Task<Bundle> Images::convertOnce(std::string recipe, Library::Maker convert, ImageWatch watch) {
  const std::stop_callback onStop(watch.stop, [this] { converted_.notify(); });
  if (converting_.contains(recipe)) watch.log("waiting for another build that gets this image");
  while (converting_.contains(recipe) && !watch.stop.stop_requested()) co_await converted_.wait();
  throwIfStopped(watch.stop);
  converting_.insert(recipe);
  const Defer leave([&] {
    converting_.erase(recipe);
    converted_.notify();
  });
  if (const auto known = co_await library_.find(kKind, recipe)) {
    watch.log("the image is cached");
    co_return *known;
  }
  const json::object labels;
  co_return co_await library_.keep(kKind, recipe, convert, labels);
}

}  // namespace sandlot::image
