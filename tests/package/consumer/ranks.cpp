// Run under mpirun with two processes.
#include <treadle/distributed.hpp>
#include <treadle/treadle.hpp>

int main() { return treadle::distributed::all_reduce(treadle::ones({1})).item() == 2 ? 0 : 1; }
