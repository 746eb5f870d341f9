#pragma once

#include "guest/export/listing.h"
#include "guest/files/producer.h"

namespace sandlot::guest::tree {

// Sends a listing as link::TreePieces. `list` is called once, on a worker.
std::unique_ptr<Producer> sendListing(std::function<Listing(const View& root)> list);

}  // namespace sandlot::guest::tree
