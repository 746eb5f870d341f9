#pragma once

#include "image/library.h"

namespace sandlot::control {

// Marks a bucket that is new as this database's. One that is another's is Code::FailedPrecondition,
// since each fleet would sweep away the other's objects.
Task<> requireOwnBucket(image::Depot& depot);

enum class SweepEffort {
  Routine,   // Leaves it to a node that is sweeping already.
  Prompt,    // Waits for that node, which may have missed the latest garbage.
  Thorough,  // Likewise, and lists the bucket even if that was done within the hour.
};

// Removes from the object store what no record names, one node at a time.
Task<image::Library::Swept> sweepObjects(image::Depot& depot, SweepEffort effort);

}  // namespace sandlot::control
