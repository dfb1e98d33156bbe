// treadle.distributed: a module of its own, so that importing treadle loads no MPI.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "treadle/distributed.hpp"
#include "treadle/error.hpp"

namespace {

namespace nb = nanobind;
namespace td = treadle;
using namespace nb::literals;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

/// From one tensor, or a collection of them.
std::vector<td::Tensor> tensors_in(const std::string& op, nb::handle given) {
  if (nb::isinstance<td::Tensor>(given)) return {nb::cast<td::Tensor>(given)};
  std::vector<td::Tensor> tensors;
  for (const nb::handle item : given) {
    if (!nb::isinstance<td::Tensor>(item)) {
      throw td::DTypeError(op + ": expected tensors, got " + nb::inst_name(item).c_str());
    }
    tensors.push_back(nb::cast<td::Tensor>(item));
  }
  return tensors;
}

nb::handle all_reduce(nb::handle given, const std::string& op) {
  const std::vector<td::Tensor> tensors = tensors_in("all_reduce", given);
  const nb::gil_scoped_release others_run;
  td::distributed::all_reduce(tensors, {op});
  return given;
}

nb::handle broadcast(nb::handle given, int root) {
  const std::vector<td::Tensor> tensors = tensors_in("broadcast", given);
  const nb::gil_scoped_release others_run;
  td::distributed::broadcast(tensors, {root});
  return given;
}

std::string transport(nb::handle name) {
  const auto device = nb::cast<td::Device>(nb::type<td::Device>()(name));
  const nb::gil_scoped_release others_run;
  return td::distributed::transport(device);
}

}  // namespace

NB_MODULE(distributed, module) {
  module.doc() = "Collectives among the processes that mpirun started.";
  module.def("rank", &td::distributed::rank, Unlocked(), "This process's number, from 0.");
  module.def("world_size", &td::distributed::world_size, Unlocked(), "The number of processes.");
  module.def("local_rank", &td::distributed::local_rank, Unlocked(),
             "This process's number among those on this machine, for choosing a GPU.");
  module.def("all_reduce", &all_reduce, "tensors"_a, "op"_a = "sum",
             nb::sig("def all_reduce(tensors: _Tensors, op: typing.Literal['sum', 'mean', 'max', "
                     "'min'] = 'sum') -> _Tensors"),
             "The sum, mean, max or min over the processes, in place.");
  module.def("broadcast", &broadcast, "tensors"_a, "root"_a = 0,
             nb::sig("def broadcast(tensors: _Tensors, root: int = 0) -> _Tensors"),
             "Gives every process the root's values, in place.");
  module.def("all_gather", &td::distributed::all_gather, "x"_a, Unlocked(),
             "Every process's tensor, stacked along a new first axis.");
  module.def(
      "transport", &transport, "device"_a,
      nb::sig("def transport(device: treadle.Device | str) -> typing.Literal['nccl', 'mpi']"),
      "How tensors on the device travel: 'nccl', or 'mpi', through the host.");
}
