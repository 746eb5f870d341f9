sandlot_library(node ASYNC
  SOURCES base_snapshots.cc capacity.cc console.cc ending.cc guest.cc lifecycle.cc local_node.cc
          sandbox.cc sandbox_folder.cc
  LINKS sandlot_image sandlot_link_host)

sandlot_test(node SOURCES lifecycle_test.cc LINKS sandlot_node)
