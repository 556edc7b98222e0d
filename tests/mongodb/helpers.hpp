#pragma once

#include <weir/retention.hpp>
#include <weir/verify.hpp>

#include "faults/proxy.hpp"
#include "ledger/helpers.hpp"
#include "support/fixtures/mongodb.hpp"
#include "support/mongo_session.hpp"

namespace weir::test::on_mongodb {

using namespace std::chrono_literals;
using namespace contract;

/// A namespace that has been written to, through a proxy.
struct Proxied {
    Proxied() { shop.append("s", 0); }

    [[nodiscard]] AnyBackend::Options route() const {
        AnyBackend::Options options = db.options();
        options.location = proxy.uri();
        return options;
    }

    std::string commands_of(const std::function<void()>& work) {
        proxy.commands();
        work();
        return proxy.commands();
    }

    Database db;
    Proxy proxy{db.options().location};
    TestScope shop = Engine{route()}.scope("shop");
};

}  // namespace weir::test::on_mongodb
