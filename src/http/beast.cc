// Beast's compiled part, built once for the whole program.
#include <boost/beast/src.hpp>
