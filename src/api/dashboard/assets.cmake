# Bundles web/ and links it in. Without npm's packages the bundle is empty and `built` is missing,
# so the next build tries again.
set(web ${PROJECT_SOURCE_DIR}/web)
set(bundle ${PROJECT_BINARY_DIR}/web)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*)
add_custom_command(
  OUTPUT ${bundle}/app.js ${bundle}/app.css ${bundle}/built
  COMMAND ${web}/build.sh ${bundle}
  DEPENDS ${web_sources} ${web}/build.sh ${web}/package-lock.json ${web}/tsconfig.json
  COMMENT "Bundling the dashboard")
sandlot_embed(sandlot_api dashboardPage ${web}/index.html)
sandlot_embed(sandlot_api dashboardIcon ${web}/icon.svg)
sandlot_embed(sandlot_api dashboardScript ${bundle}/app.js)
sandlot_embed(sandlot_api dashboardStyle ${bundle}/app.css)
