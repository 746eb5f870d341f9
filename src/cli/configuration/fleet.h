#pragma once

#include "cli/settings.h"
#include "http/url.h"

namespace sandlot::cli {

// These throw Code::InvalidRequest.
void checkAdvertised(const std::string& text);
void checkNodeName(const std::string& name);
// Refuses settings that are those of neither a standalone server nor a whole fleet process.
void checkRole(const Settings& settings);

// `text` is a host, or a host and a port.
http::Endpoint advertisedEndpoint(const std::string& text, uint16_t defaultPort);

}  // namespace sandlot::cli
