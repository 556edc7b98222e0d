#pragma once

#include <libpq-fe.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <weir/backends/postgres/binary.hpp>

#include "peers.hpp"
#include "workload.hpp"

namespace weir::bench {

/// One libpq connection with one prepared statement.
class Client {
public:
    using Result = detail::postgres::Owned<PGresult>;

    explicit Client(const std::string& uri) : connection_{PQconnectdb(uri.c_str())} {
        check(PQstatus(connection_.get()) == CONNECTION_OK, "the peer's connection opens");
        run("SET search_path = message_store, public; SET client_min_messages = warning");
    }

    Result run(const std::string& text) { return checked(PQexec(connection_.get(), text.c_str())); }
    void prepare(const std::string& text) {
        run("DEALLOCATE ALL");
        checked(PQprepare(connection_.get(), "work", text.c_str(), 0, nullptr));
    }

    /// Values and results are binary.
    Result execute(std::initializer_list<std::string_view> params) {
        send(params);
        return take_result();
    }

    /// Like our own reads, a peer's page ends up in strings that the caller owns.
    std::size_t read_page(std::initializer_list<std::string_view> params, int column, Rows rows) {
        std::vector<std::string> records;
        records.reserve(page_size);
        send(params);
        if (rows == Rows::as_they_arrive) PQsetSingleRowMode(connection_.get());
        while (PGresult* raw = PQgetResult(connection_.get())) {
            const Result result = checked(raw);
            for (int row = 0; row < PQntuples(raw); ++row)
                records.emplace_back(PQgetvalue(raw, row, column),
                                     static_cast<std::size_t>(PQgetlength(raw, row, column)));
        }
        check(records.size() == page_size && records.back().size() >= event_bytes, "the peer's page is whole");
        return records.size();
    }

    /// Runs the statement so many times in one transaction and one round trip. `queue(i)` calls `send`.
    void pipeline(std::size_t count, const std::function<void(std::size_t)>& queue) {
        check(PQenterPipelineMode(connection_.get()) == 1, "the peer's pipeline opens");
        for (std::size_t i = 0; i < count; ++i) queue(i);
        check(PQpipelineSync(connection_.get()) == 1, "the peer's pipeline is sent");
        for (std::size_t i = 0; i < count; ++i) take_result();
        const Result end{PQgetResult(connection_.get())};
        check(PQresultStatus(end.get()) == PGRES_PIPELINE_SYNC && PQexitPipelineMode(connection_.get()) == 1,
              "the peer's pipeline commits");
    }

    void send(std::initializer_list<std::string_view> params) {
        std::vector<const char*> values;
        std::vector<int> lengths;
        for (const std::string_view param : params) {
            values.push_back(param.data());
            lengths.push_back(static_cast<int>(param.size()));
        }
        const std::vector<int> formats(params.size(), 1);
        check(PQsendQueryPrepared(connection_.get(), "work", static_cast<int>(params.size()), values.data(),
                                  lengths.data(), formats.data(), 1) == 1,
              "the peer takes the statement");
    }

private:
    Result take_result() {
        Result result = checked(PQgetResult(connection_.get()));
        check(PQgetResult(connection_.get()) == nullptr, "the peer gives one result");
        return result;
    }

    static Result checked(PGresult* raw) {
        Result result{raw};
        const ExecStatusType status = PQresultStatus(raw);
        check(status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE,
              PQresultErrorMessage(raw));
        return result;
    }

    detail::postgres::Owned<PGconn> connection_;
};

inline std::string int8(std::size_t value) { return {detail::postgres::big_endian<8>(value).data(), 8}; }

template <class Array>
std::string event_array(std::size_t count = batch_size) {
    Array array{batch_size * (event_bytes + 4)};
    for (std::size_t i = 0; i < count; ++i) array.add(event(i));
    return std::string{array.param().bytes};
}

inline std::function<void(std::size_t)> rows_counted(const std::string& uri, const std::string& source) {
    return [=](std::size_t done) {
        check(PQgetvalue(Client{uri}.run("SELECT count(*) FROM " + source).get(), 0, 0) == std::to_string(done),
              "the peer stored every event");
    };
}

}  // namespace weir::bench
