sandlot_library(api ASYNC
  SOURCES call.cc cursor.cc json_reader.cc management.cc paging.cc refusal.cc routes.cc
          admin/tenants.cc
          native/client_frames.cc native/commands.cc native/data_plane.cc native/discovery.cc native/errors.cc
          native/events.cc native/operations.cc native/processes.cc native/requests.cc
          native/sandboxes.cc native/templates.cc native/websocket.cc
  LINKS sandlot_control sandlot_http)
sandlot_embed(sandlot_api openApiDocument ${PROJECT_SOURCE_DIR}/api/openapi.json)
sandlot_embed(sandlot_api llmsText ${PROJECT_SOURCE_DIR}/src/api/native/llms.txt)

sandlot_test(api SOURCES cursor_test.cc native/requests_test.cc LINKS sandlot_api)
