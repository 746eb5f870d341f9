#pragma once

#include "api/call.h"

// The native API's handlers for files, under the name of the file that holds them.
namespace sandlot::api::native {

// verbs.cc
Task<Reply> statFile(const Call& call);
Task<Reply> listFiles(const Call& call);
Task<Reply> makeFolder(const Call& call);
Task<Reply> removeFile(const Call& call);
Task<Reply> renameFile(const Call& call);

// writes.cc
Task<Reply> writeOneFile(const Call& call);
Task<Reply> writeFiles(const Call& call);
Task<Reply> uploadFile(const Call& call);

// reads.cc
Task<Reply> readFileSpan(const Call& call);
Task<Reply> downloadFile(const Call& call);

// changes.cc
Task<Reply> enableChanges(const Call& call);
Task<Reply> disableChanges(const Call& call);
Task<Reply> listModified(const Call& call);

// pack.cc, unpack.cc
Task<Reply> downloadFolder(const Call& call);
Task<Reply> uploadFolder(const Call& call);

// Runs one of the above, and gives a guest's failure the code and details of the contract.
Task<Reply> withFileErrors(const Call& call, Task<Reply> (*handler)(const Call&));

template <Task<Reply> (*handler)(const Call&)>
Task<Reply> files(const Call& call) {
  return withFileErrors(call, handler);
}

}  // namespace sandlot::api::native
