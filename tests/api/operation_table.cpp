// Each row of the operation table has cases, and its C function passes them too.
#include <map>

#include "api/c_handles.hpp"
#include "cases/case.hpp"

namespace treadle::suite::c {
namespace {

using cases::Arguments;
using cases::PlainOptions;

/// An axis list as C takes it.
struct AxisList {
  explicit AxisList(const Axes& axes)
      : values(axes.listed() ? axes.listed()->data() : nullptr),
        count(axes.listed() ? static_cast<std::int32_t>(axes.listed()->size()) : 0) {}

  const std::int64_t* values;
  std::int32_t count;
};

using CFunction = treadle_status (*)(const Arguments&, const PlainOptions&, treadle_tensor**);

const std::map<std::string, CFunction>& table_functions() {
#define TREADLE_PASS_BINARY Handle(a[0]), Handle(a[1])
#define TREADLE_PASS_UNARY Handle(a[0])
#define TREADLE_PASS_ACTIVATION Handle(a[0])
#define TREADLE_PASS_ACTIVATION_1 Handle(a[0]), options.numbers.at(0)
#define TREADLE_PASS_ACTIVATION_2 TREADLE_PASS_ACTIVATION_1, options.numbers.at(1)
#define TREADLE_PASS_SOFTMAX Handle(a[0]), axes.values, axes.count
#define TREADLE_PASS_REDUCTION TREADLE_PASS_SOFTMAX, options.keepdims
#define TREADLE_PASS_ACCUMULATION TREADLE_PASS_REDUCTION
#define TREADLE_OPERATION(form, name, ...)                                            \
  {#name, [](const Arguments& a, const PlainOptions& options, treadle_tensor** out) { \
     const AxisList axes(options.axis);                                               \
     return treadle_##name(TREADLE_PASS_##form, out);                                 \
   }},
  static const std::map<std::string, CFunction> functions{
#include "treadle/detail/operation_table.inc"
  };
#undef TREADLE_OPERATION
  return functions;
}

void require_success(treadle_status status) {
  if (status != TREADLE_OK) throw ArgumentError(treadle_last_error());
}

Tensor call_through_c(CFunction function, const PlainOptions& options, const Arguments& arguments) {
  if (arguments.out.defined()) {
    Handle out(arguments.out);
    require_success(function(arguments, options, &out.raw));
    return arguments.out;
  }
  Handle result;
  require_success(function(arguments, options, &result.raw));
  std::int32_t ndim = 0;
  const std::int64_t* shape = nullptr;
  treadle_dtype dtype = -1;
  require_success(treadle_layout(result, &ndim, &shape, nullptr));
  require_success(treadle_dtype_of(result, &dtype));
  Tensor values = empty(Shape(Integers(shape, shape + ndim)), {static_cast<DType>(dtype)});
  require_success(treadle_read(result, dtype, values.data_ptr(), values.size()));
  return values;
}

CPU_TEST(OperationTable, EachRowHasCasesThatPassThroughC) {
  for (const auto& row : table_functions()) {
    int count = 0;
    for (const cases::Case& listed : cases::all_cases()) {
      if (listed.operation != row.first || !listed.is_core || !listed.plain_options) continue;
      cases::Case through_c = listed;
      through_c.call = [&](const Arguments& arguments) {
        return call_through_c(row.second, *listed.plain_options, arguments);
      };
      const cases::Outcome outcome = cases::run(through_c, device);
      EXPECT_EQ(outcome.status, cases::Outcome::Status::passed)
          << listed.name() << ": " << outcome.message;
      ++count;
    }
    EXPECT_GT(count, 0) << row.first << " needs a row in conformance/cases/";
  }
}

}  // namespace
}  // namespace treadle::suite::c
