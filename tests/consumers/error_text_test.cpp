#include "consumers/helpers.hpp"

namespace weir::test::consuming::error_text {

TEST_CASE_METHOD(World, "a handler's error keeps its characters when it is cut, or holds a stray byte") {
    const std::string padding = GENERATE("", "x", "xx");
    std::string text = padding;
    for (int count = 0; count < 400; ++count) text += "€";
    const ConsumerGroup group = groups.create("g");
    append("s", 1);
    Consumer member{
        scope, "g", [&](const Delivery&) { throw std::runtime_error{"\xFF" + text}; }, {.store_error_text = true}};
    drain(member);
    const std::string message = group.status().last_error.value().message;
    CHECK(("the handler threw: ?" + text).starts_with(message));
    CHECK(message.ends_with("€"));
    CHECK(message.size() >= 1'022);
    CHECK(message.size() <= 1'024);
}

}  // namespace weir::test::consuming::error_text
