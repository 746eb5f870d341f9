#pragma once

#include "api/json_reader.h"
#include "api/mcp/client.h"
#include "api/mcp/content.h"

// The tools that tools.json describes.
namespace sandlot::api::mcp {

Task<Result> createSandbox(const Client& client, const Field& arguments);
Task<Result> listSandboxes(const Client& client, const Field& arguments);
Task<Result> forkSandbox(const Client& client, const Field& arguments);
Task<Result> snapshotSandbox(const Client& client, const Field& arguments);
Task<Result> rollBackSandbox(const Client& client, const Field& arguments);
Task<Result> deleteSandbox(const Client& client, const Field& arguments);

Task<Result> runCommand(const Client& client, const Field& arguments);
Task<Result> runCode(const Client& client, const Field& arguments);

Task<Result> readSandboxFile(const Client& client, const Field& arguments);
Task<Result> writeSandboxFile(const Client& client, const Field& arguments);

// "/v1/sandboxes/ID", from the argument sandbox_id.
std::string sandboxPathIn(const Field& arguments);
// Those of the arguments that the API takes under the same names, and checks.
json::object pick(const Field& arguments, std::initializer_list<std::string_view> names);

}  // namespace sandlot::api::mcp
