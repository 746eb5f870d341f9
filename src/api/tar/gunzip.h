#pragma once

#include "api/tar/entry.h"

namespace sandlot::api::tar {

bool looksLikeGzip(std::string_view start);

// The content of a gzip stream of one or more members, of which `start` has been read already. One
// that is damaged or ends early throws Code::InvalidRequest.
Source gunzip(Source compressed, std::string start = "");

}  // namespace sandlot::api::tar
