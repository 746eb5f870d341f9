// Asio's compiled part, built once for the whole program.
#include <boost/asio/impl/src.hpp>
