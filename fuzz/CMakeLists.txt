set(targets client_hello connect_frames cursors dns dockerfile layers link multipart snapshots)

# All that the fuzzers link, which is a small part of the product.
set(parsers
  api/cursor.cc api/e2b/envd/frames.cc api/e2b/envd/multipart.cc api/range.cc
  api/tar/entry.cc api/tar/gunzip.cc api/tar/reader.cc
  base/crypto.cc base/error.cc base/fd.cc base/files.cc base/json.cc base/sparse.cc base/text.cc
  base/time.cc
  egress/dns_message.cc egress/opening.cc egress/policy/address.cc
  http/message.cc
  image/dockerfile/dockerfile.cc image/dockerfile/ignore.cc image/dockerfile/instructions.cc
  image/dockerfile/steps.cc image/dockerfile/words.cc
  image/layers/flat_tar.cc image/layers/scan.cc image/layers/tar_file.cc image/layers/tree.cc
  image/oci/manifest.cc image/oci/reference.cc
  image/host_disk.cc image/snapshot.cc image/snapshot_layers.cc
  link/frames.cc link/guest_end.cc link/handshake.cc link/lane.cc link/multiplexer.cc
  link/protocol.cc
  store/objects/format.cc
  vmm/driver.cc)
# These only have to run, so they get no instrumentation.
set(helpers base/async.cc base/log.cc)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/src/)
list(TRANSFORM helpers PREPEND ${PROJECT_SOURCE_DIR}/src/)
foreach(source ${parsers} ${helpers})
  if(NOT EXISTS ${source})
    message(FATAL_ERROR "${source} is gone; mend the list in fuzz/CMakeLists.txt")
  endif()
endforeach()

list(TRANSFORM targets APPEND .cc OUTPUT_VARIABLE checks)
sandlot_test(fuzz SOURCES ${checks} targets_test.cc LINKS sandlot_api)
if(NOT SANDLOT_FUZZ)
  return()
endif()

add_library(fuzz_helpers STATIC ${helpers})
target_include_directories(fuzz_helpers PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_compile_options(fuzz_helpers PUBLIC -ffunction-sections PRIVATE -O0)
target_link_libraries(fuzz_helpers PUBLIC Boost::json fmt::fmt LibArchive::LibArchive OpenSSL::SSL
  spdlog::spdlog ZLIB::ZLIB ${NGHTTP2_STATIC} ${XXHASH_LIBRARY} ${ZSTD_LIBRARY})

set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
add_library(fuzz_parsers STATIC ${parsers})
target_compile_options(fuzz_parsers PUBLIC -g1 -fsanitize=fuzzer-no-link ${sanitizers})
target_link_libraries(fuzz_parsers PUBLIC fuzz_helpers)
sandlot_unite(fuzz_parsers ${parsers})

foreach(target ${targets})
  add_executable(fuzz_${target} main.cc ${target}.cc)
  target_compile_definitions(fuzz_${target} PRIVATE SANDLOT_FUZZ_TARGET=${target})
  target_link_libraries(fuzz_${target} PRIVATE fuzz_parsers)
  # A parser's neighbours in its file may need more of the product. They are dropped.
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer ${sanitizers} LINKER:--gc-sections)
  sandlot_unite(fuzz_${target} main.cc ${target}.cc)
endforeach()
