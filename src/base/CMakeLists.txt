sandlot_library(base GUEST
  SOURCES error.cc fd.cc files.cc text.cc time.cc)

sandlot_library(async
  SOURCES asio.cc async.cc crypto.cc ids.cc json.cc log.cc metrics.cc process.cc sparse.cc
          stream.cc unix_socket.cc watchdog.cc
  LINKS sandlot_base Boost::headers Boost::json fmt::fmt OpenSSL::Crypto spdlog::spdlog
        Threads::Threads)
target_compile_definitions(sandlot_async PUBLIC
  BOOST_ASIO_SEPARATE_COMPILATION BOOST_ASIO_NO_DEPRECATED BOOST_BEAST_SEPARATE_COMPILATION
  SANDLOT_VERSION="${PROJECT_VERSION}")
target_precompile_headers(sandlot_async PRIVATE
  <utility> <boost/asio/awaitable.hpp> <boost/json.hpp> <fmt/format.h> <chrono> <deque>
  <filesystem> <functional> <map> <memory> <optional> <set> <span> <variant> <vector>)
set_source_files_properties(asio.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  SKIP_UNITY_BUILD_INCLUSION ON)

sandlot_test(base SOURCES async_test.cc fd_test.cc sparse_test.cc text_test.cc time_test.cc
             LINKS sandlot_async)
