#pragma once

#include "cli/options.h"

// What the commands for organizations, users and keys share.
namespace sandlot::cli::tenancy {

inline const std::string kAdmin = "/admin/api/v1";

void declareLoginCommands(Commands& line);
void declareOrganizationCommands(Commands& line);
void declareUserCommands(Commands& line);
void declareKeyCommands(Commands& line);
void declareQuotaCommands(Commands& line);
void declareAuditCommand(Commands& line);

struct Column {
  std::string heading;
  std::string pointer;  // A JSON pointer into the record.
};
using Columns = std::vector<Column>;

// A null is "-", and an array's items are joined by commas.
std::string cellOf(const json::value& value);
// One record, or an array of them.
void printRecords(const json::value& records, const Columns& columns, bool asJson);

// Operands that must all be there.
Operands exactly(size_t count, std::string usage, std::string missing);
void addOrganizationOption(Options& options, std::string& organization);

// The id of the organization with that id or name, or of the caller's own if that is empty.
Task<std::string> findOrganization(Api api, std::string reference);
// The same as a path.
Task<std::string> organizationPath(Api api, std::string reference);
// The id of the user with that id, or with that email in that organization.
Task<std::string> findUser(Api api, std::string organization, std::string reference);

}  // namespace sandlot::cli::tenancy
