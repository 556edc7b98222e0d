#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <weir/backends/sqlite/user/collisions.hpp>
#include <weir/backends/sqlite/user/statements.hpp>

namespace weir::detail::sqlite {

/// Turns foreign keys off while it lives. Unlike the PRAGMA, this works inside a transaction.
class WithoutForeignKeys {
public:
    explicit WithoutForeignKeys(sqlite3* db) : db_{db} { set(0); }
    WithoutForeignKeys(const WithoutForeignKeys&) = delete;
    WithoutForeignKeys& operator=(const WithoutForeignKeys&) = delete;
    ~WithoutForeignKeys() { set(1); }

private:
    void set(int on) { sqlite3_db_config(db_, SQLITE_DBCONFIG_ENABLE_FKEY, on, static_cast<int*>(nullptr)); }

    sqlite3* db_;
};

inline std::string first_word(std::string_view text) {
    while (!text.empty()) {
        const std::string token{text.substr(0, token_length(text))};
        if (std::isalpha(static_cast<unsigned char>(token.front())) != 0) return folded(token);
        text.remove_prefix(token.size());
    }
    return {};
}

/// Runs the user's statements. A table is rebuilt by dropping it, which must not cascade to its children, so the
/// foreign keys are checked afterwards instead.
inline void run_alteration(Connection& connection, std::string_view rest) {
    UserStatements statements{connection};
    const auto count_orphans = [&] {
        const user::Values count =
            statements.first(statements.prepared("SELECT count(*) FROM pragma_foreign_key_check"));
        return std::get<std::int64_t>(count.at(0));
    };
    std::optional<std::int64_t> orphans;
    for (std::string word; !(word = first_word(rest)).empty();) {
        for (const std::string_view other : {"begin", "commit", "end", "rollback", "savepoint", "release", "pragma"})
            require(word != other,
                    "the statements run in one transaction of weir's: leave out BEGIN, COMMIT and PRAGMA");
        std::optional<WithoutForeignKeys> unchecked;
        if (word == "drop" && !orphans) orphans = count_orphans();
        if (word == "drop") unchecked.emplace(connection.native());
        if (const Prepared next = connection.prepare_verbatim(rest)) statements.run(next.get(), {});
    }
    require(!orphans || count_orphans() <= *orphans, "the statements would leave rows whose foreign key has no parent");
}

}  // namespace weir::detail::sqlite
