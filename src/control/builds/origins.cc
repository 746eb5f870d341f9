#include "control/builds/origins.h"

#include <fmt/format.h>

#include "base/text.h"
#include "control/builds/uploads.h"
#include "control/templates.h"
#include "image/oci/source.h"

namespace sandlot::control {
namespace {

node::BuildOrigin originOf(const image::Image& image) {
  return {.release = {.layers = {image.root},
                      .user = image.config.user,
                      .workdir = image.config.workdir,
                      .environment = image.config.environment,
                      .sizeBytes = image.sizeBytes}};
}

}  // namespace

Task<node::BuildOrigin> Origins::obtain(image::Origin origin) const {
  if (const auto* from = std::get_if<image::FromTemplate>(&origin)) {
    co_return co_await fromTemplate(from->reference);
  }
  const image::ImageWatch watch{
      .log = [this](const std::string& line) { log.relay(node::kBaseStep, line); }, .stop = stop};
  if (const auto* from = std::get_if<image::FromArchive>(&origin)) {
    const fs::path archive = co_await findUpload(from->upload);
    co_return originOf(co_await images.load(organizationId, archive, from->reference, watch));
  }
  const auto& from = std::get<image::FromImage>(origin);
  const auto standIn = images.localTemplate(from.reference);
  if (standIn) co_return co_await fromTemplate(*standIn);
  co_return originOf(co_await images.pull(from.reference, from.login, watch));
}

Task<fs::path> Origins::findUpload(std::string key) const {
  const auto file = co_await uploads.fetch(organizationId, key);
  if (file) co_return *file;
  throw Error(Code::InvalidRequest,
              fmt::format("nothing has been uploaded as {}; send the files first", quote(key)));
}

Task<node::BuildOrigin> Origins::fromTemplate(std::string reference) const {
  log.say(node::kBaseStep, "Starting from the template " + reference);
  node::BuildOrigin origin{.isTemplate = true};
  origin.release = co_await templates.resolve(organizationId, reference);
  co_return origin;
}

}  // namespace sandlot::control
