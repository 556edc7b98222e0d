// Writes an item on a condition, changes parts of it, and keeps only some of what is read.

#include <iostream>
#include <weir/changes.hpp>
#include <weir/sqlite.hpp>

int main() {
    weir::StreamEngine<weir::Sqlite> engine{{.path = "shop.db"}};
    const weir::Table orders = weir::Tables{engine.scope("shop")}.create("orders");

    // [write]
    using weir::attr;
    const weir::Json key{{"id", "order-7"}};
    orders.put(weir::Json::parse(R"({"id": "order-7", "total": 40, "lines": [{"sku": "tea", "count": 2}]})"),
               {.condition = attr("id").missing()});

    const weir::Attribute count = attr("lines")[0]["count"];
    orders.update(key,
                  weir::Update{}
                      .set(count, count + 1)
                      .set(attr("log"), attr("log").or_else(weir::Json::array()).followed_by(weir::Json{"more tea"}))
                      .add(attr("total"), 20),
                  {.condition = count < 10 && !attr("state").in({"sent", "cancelled"})});
    // [/write]

    // [project]
    const weir::ItemProjection summary{attr("total"), attr("lines")[0]["sku"]};
    const weir::Json shown = summary.of(orders.get(key).value());
    std::cout << shown << '\n';  // {"lines":[{"sku":"tea"}],"total":60}
    // [/project]
    return shown.dump() == R"({"lines":[{"sku":"tea"}],"total":60})" ? 0 : 1;
}
