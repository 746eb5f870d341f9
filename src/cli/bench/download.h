#pragma once

#include "cli/bench/case.h"

namespace sandlot::cli {

// A guest's download through egress, beside the same bytes sent over the link to one of its ports.
BenchCase benchDownload;

}  // namespace sandlot::cli
