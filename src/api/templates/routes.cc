#include "api/templates/routes.h"

#include <algorithm>

#include "api/native/handlers.h"
#include "api/templates/handlers.h"
#include "api/templates/venue.h"
#include "base/ids.h"
#include "base/text.h"
#include "control/fleet/fleet.h"

namespace sandlot::api {
namespace {

using namespace templates;
using enum Needs;
using enum IdempotencyKey;

// clang-format off
constexpr Route kRoutes[] = {
    {"POST",   "/v1/templates",                                           User,     Unused, createTemplate},
    {"PATCH",  "/v1/templates/{name}",                                    User,     Unused, updateTemplate},
    {"DELETE", "/v1/templates/{name}",                                    User,     Unused, deleteTemplate},
    {"PUT",    "/v1/templates/{name}/tags/{tag}",                         User,     Unused, putTag},
    {"DELETE", "/v1/templates/{name}/tags/{tag}",                         User,     Unused, deleteTag},
    {"POST",   "/v1/templates/{name}/builds",                             User,     Unused, startBuild},
    {"GET",    "/v1/templates/{name}/builds",                             AnyKey,   Unused, listBuilds},
    {"GET",    "/v1/templates/{name}/builds/{build_id}",                  AnyKey,   Unused, getBuild},
    {"POST",   "/v1/templates/{name}/builds/{build_id}:cancel",           User,     Unused, cancelBuild},
    {"GET",    "/v1/templates/{name}/builds/{build_id}/logs",             AnyKey,   Unused, getBuildLogs},
    {"PUT",    "/v1/template-uploads/{key}",                              User,     Unused, putUpload},
    {"GET",    "/v1/template-uploads/{key}",                              User,     Unused, getUpload},

    {"GET",    "/admin/api/v1/templates",                                 Operator, Unused, native::listTemplates},
    {"POST",   "/admin/api/v1/templates",                                 Operator, Unused, createTemplate},
    {"GET",    "/admin/api/v1/templates/{name}",                          Operator, Unused, native::getTemplate},
    {"PATCH",  "/admin/api/v1/templates/{name}",                          Operator, Unused, updateTemplate},
    {"DELETE", "/admin/api/v1/templates/{name}",                          Operator, Unused, deleteTemplate},
    {"POST",   "/admin/api/v1/templates/{name}/builds",                   Operator, Unused, startJob},
    {"GET",    "/admin/api/v1/templates/{name}/builds",                   Operator, Unused, listJobs},
    {"GET",    "/admin/api/v1/templates/{name}/builds/{build_id}",        Operator, Unused, getJob},
    {"POST",   "/admin/api/v1/system-templates/{name}/builds",            Operator, Unused, startSystemJob},
    {"GET",    "/admin/api/v1/system-templates/{name}/builds/{build_id}", Operator, Unused, getJob},
    {"GET",    "/admin/api/v1/template-releases",                         Operator, Unused, listReleases},
    {"GET",    "/admin/api/v1/template-releases/{release_id}",            Operator, Unused, getRelease},
    {"POST",   "/admin/api/v1/template-releases/{release_id}/tag",        Operator, Unused, tagRelease},
    {"POST",   "/admin/api/v1/gc",                                        Operator, Unused, collectGarbage},
};

constexpr Route kE2bRoutes[] = {
    {"POST",   "/v3/templates",                              User,    Unused, requestE2bBuild},
    {"GET",    "/templates/{name}/files/{hash}",             User,    Unused, getE2bUploadLink},
    {"PUT",    "/templates/{name}/files/{hash}",             Nothing, Unused, putE2bUpload},
    {"POST",   "/v2/templates/{name}/builds/{build_id}",     User,    Unused, startE2bBuild},
    {"GET",    "/templates/{name}/builds/{build_id}/status", AnyKey,  Unused, getE2bBuildStatus},
    {"POST",   "/templates/tags",                            User,    Unused, assignE2bTags},
    {"DELETE", "/templates/tags",                            User,    Unused, removeE2bTags},
    {"GET",    "/templates/{name}/tags",                     AnyKey,  Unused, listE2bTags},
    {"DELETE", "/templates/{name}",                          User,    Unused, deleteE2bTemplate},
    {"PATCH",  "/v2/templates/{name}",                       User,    Unused, updateE2bTemplate},
};
// clang-format on

// Those that need the catalog or the uploads, which a gateway lacks.
constexpr decltype(Route::handler) kOnNodes[] = {
    deleteTemplate,  collectGarbage, startBuild,        listBuilds,       getBuild,
    cancelBuild,     getBuildLogs,   startJob,          startSystemJob,   listJobs,
    getJob,          putUpload,      getUpload,         getE2bUploadLink, putE2bUpload,
    requestE2bBuild, startE2bBuild,  getE2bBuildStatus, deleteE2bTemplate};

Router templateRoutesOfBothApis() {
  Router router;
  addTemplateRoutes(router);
  addE2bTemplateRoutes(router);
  return router;
}

}  // namespace

void addTemplateRoutes(Router& router) { addRoutes(router, kRoutes); }
void addE2bTemplateRoutes(Router& router) { addRoutes(router, kE2bRoutes); }

Task<std::optional<store::Node>> templateNodeFor(const Services& services,
                                                 const http::Exchange& exchange) {
  static const Router router = templateRoutesOfBothApis();
  const http::Match match = matchRoute(router, exchange);
  if (match.outcome != http::Match::Outcome::Found ||
      std::ranges::count(kOnNodes, router[match].handler) == 0) {
    co_return std::nullopt;
  }
  if (const auto given = match.parameters.find("build_id"); given != match.parameters.end()) {
    std::string id = lowerCase(given->second);
    if (!id.starts_with("bld_")) id.insert(0, "bld_");
    std::string nodeId;
    if (isId(id, "bld_")) nodeId = co_await services.templates.nodeOfBuild(id);
    const auto nodes = co_await services.fleet->nodes();
    const auto owner = std::ranges::find(*nodes, nodeId, &store::Node::id);
    if (owner != nodes->end() && !owner->isLost) co_return *owner;
  }
  co_return co_await services.fleet->anyNode();
}

}  // namespace sandlot::api
