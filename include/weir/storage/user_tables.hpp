#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <weir/storage/head.hpp>
#include <weir/storage/page_gauge.hpp>
#include <weir/storage/use_tables.hpp>
#include <weir/storage/user_rows.hpp>

// What capture and mirrors ask of a SQL database. They decide; a backend supplies the statements.

namespace weir::detail::user {

class Interface {
public:
    Interface() = default;
    Interface(const Interface&) = delete;
    Interface& operator=(const Interface&) = delete;
    virtual ~Interface() = default;
};

/// The one value of `Table::uncapturable` that is about who asks, and not about the table.
inline constexpr std::string_view not_owned = "the role that weir uses does not own it";

class Catalogue : public Interface {
public:
    /// "sqlite" or "postgres".
    [[nodiscard]] virtual std::string database() const = 0;
    /// An id that every spelling of the table's name shares, even before the table exists.
    virtual std::string identify(const std::string& name) = 0;
    /// `tap` names the capture's triggers, if it has any.
    virtual std::optional<Table> describe(const std::string& id, const std::string& tap) = 0;
};

/// A namespace's captures. `staging` numbers its staging table.
struct Registered {
    std::string ns{};
    std::int64_t staging = 0;
    std::string state{};
    bool lost_staging = false;  ///< Someone dropped that table, and `lock` has made it again.
};

/// Which of a table's columns are staged. It is kept for as long as staged changes have its number, the *shape*.
struct Image {
    std::string table{};
    std::vector<Column> columns{};
    bool old_image = true;
    bool new_image = true;
    bool has_gap = false;  ///< The stream has been told so.
};

/// The triggers of one captured table.
struct Tap {
    std::int64_t staging = 0;
    std::string name{};
    std::int64_t shape = 0;
    const Image* image = nullptr;
    const Table* table = nullptr;
};

/// The values are stored, in triggers too.
enum class Op : std::uint8_t {
    none,
    insert,
    before,  ///< The old image of a row whose key is still there. An `update` may follow.
    update,
    remove,
    copy,
    truncate,
    missed,  ///< A trigger could not read its row.
    shape,
    copied,
    gap,     ///< Its one value is the reason.
    retire,  ///< Nothing later has this shape.
    truncate_part,
};

struct Staged {
    std::int64_t shape = 0;
    Op op = Op::none;
    Values values{};    ///< One for each column of the image; NULL where the image leaves it out.
    bool ends = false;  ///< No source transaction is half taken after it.
};

class Staging : public Interface {
public:
    /// Of one namespace, or of all.
    virtual std::vector<Registered> registered(std::optional<std::string_view> ns) = 0;
    /// Makes the namespace's row and its staging table, unless they exist.
    virtual void enrol(std::string_view ns) = 0;
    /// Holds the namespace's row until the commit. Later waits for locks are short, and fail with `busy`.
    virtual Registered lock(std::string_view ns) = 0;
    virtual void save(const Registered& captures) = 0;

    /// Waits for the table's writers, and keeps them out until the commit.
    virtual void lock_table(const Table& table) = 0;
    virtual void install(const Tap& tap) = 0;
    virtual void uninstall(const std::string& tap) = 0;
    /// Runs the user's own SQL. What the database refuses is `invalid_argument`.
    virtual void alter(const std::string& statements) = 0;

    virtual void mark(std::int64_t staging, std::int64_t shape, Op op, const std::string& note) = 0;
    /// The highest key; empty for an empty table.
    virtual Values last_key(const Tap& tap) = 0;
    /// Stages up to `count` rows with keys above `after`, if given, and up to `until`. Gives the next `after`, if any.
    virtual std::optional<Values> copy(const Tap& tap, const Values& after, const Values& until, std::size_t count) = 0;

    /// The numbers of what is staged. Whatever is staged later has higher ones, until all has been taken.
    /// An empty range if the staging table is missing.
    virtual std::optional<SeqRange> waiting(std::int64_t staging) = 0;
    /// The shapes of what is staged. It reads all of that.
    virtual std::set<std::int64_t> shapes(std::int64_t staging) = 0;
    /// Removes and gives the next changes. `unit` is 0, or says which transaction the last call left half taken.
    virtual std::vector<Staged> take(std::int64_t staging, std::int64_t& unit, PageSize limit,
                                     const std::map<std::int64_t, Image>& images) = 0;
    /// Removes what this transaction has staged for that shape. All that was staged before it is at or below `since`.
    virtual void discard_own(std::int64_t staging, std::int64_t shape, std::int64_t since) = 0;
};

/// What a mirror last wrote to a row.
struct Owner {
    std::string key{};  ///< Packed.
    std::string ns{};
    std::string stream{};
    std::int64_t copy = 0;  ///< How many copies the source had begun by then.
    std::string hashes{};
};

using Rows = std::vector<const Values*>;
using Keys = std::vector<std::string_view>;
using Places = std::vector<std::size_t>;

/// A mirror's tables. Keys are in the order of the table's primary key, and `id` is the Catalogue's.
class Targets : public Interface {
public:
    /// Whether any mirror has run here. `prepare` makes it so, in a transaction of its own.
    virtual bool is_prepared() = 0;
    virtual void prepare() = 0;
    /// Keeps other mirrors of that table out until the commit.
    virtual void lock(const std::string& id) = 0;

    /// The columns come from a record, which `database` is said to have made.
    virtual void create(const std::string& name, const std::vector<Column>& columns, const std::string& database) = 0;
    /// The type that `create` would give it.
    virtual std::string type_for(const Column& column, const std::string& database) = 0;
    virtual void add_column(const Table& table, const Column& column, const std::string& database) = 0;

    /// Undoes `work` and gives the reason, if it failed for the values that it wrote or with `invalid_argument`.
    virtual std::optional<Error> attempt(const std::function<void()>& work) = 0;
    /// Locks the rows that it finds.
    virtual std::vector<std::optional<Values>> read(const Table& table, const Places& columns, const Rows& keys) = 0;
    virtual void write(const Table& table, const Places& columns, const Rows& rows, bool overwrite) = 0;
    /// Refuses rows whose deletion would cascade to a table that a mirror writes: only its source says what goes there.
    virtual void erase(const Table& table, const Rows& keys) = 0;

    virtual std::vector<std::optional<Owner>> owners(const std::string& id, const Keys& keys) = 0;
    virtual void own(const std::string& id, const std::vector<Owner>& owners) = 0;
    virtual void disown(const std::string& id, const Keys& keys) = 0;
    /// The next keys above `like.key` that its source wrote before its `copy`.
    virtual std::vector<std::string> stale(const std::string& id, const Owner& like, std::size_t count) = 0;
    virtual void disown_all(const std::string& id, std::string_view ns) = 0;
};

struct Tables {
    Catalogue& catalogue;
    Staging& staging;
    Targets& targets;
};

}  // namespace weir::detail::user
