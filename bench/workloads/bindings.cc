// A pybind11 module with a class, containers and a callback.
#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

struct Shelf {
  std::map<std::string, std::vector<int>> stock;
  void add(const std::string &name, int count) { stock[name].push_back(count); }
  int total(const std::function<int(int)> &weigh) const {
    int sum = 0;
    for (auto &[name, counts] : stock)
      for (int count : counts) sum += weigh(count);
    return sum;
  }
};

PYBIND11_MODULE(shelf, module) {
  pybind11::class_<Shelf>(module, "Shelf")
      .def(pybind11::init<>())
      .def("add", &Shelf::add, pybind11::arg("name"), pybind11::arg("count") = 1)
      .def("total", &Shelf::total)
      .def_readwrite("stock", &Shelf::stock);
}
