#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <weir/changes/values.hpp>
#include <weir/ledger/detail/request.hpp>

namespace weir {

/// A store that can keep tables and their change streams.
template <class Backend>
concept ChangeStreamBackend =
    OwnershipPredicate<typename Backend::Ownership> &&
    Performs<Backend, detail::Commit, detail::ReadEntries, detail::ListHeads, detail::ReadClock>;

namespace detail {

/// An Access without its backend's type, so that nothing about tables is a template. Cheap to copy.
class TableAccess {
public:
    /// Implicit, so that an Access can be passed wherever this is taken.
    template <class Backend>
    TableAccess(const detail::Port<Backend>& access) : port_{std::make_shared<const PortTo<Backend>>(access)} {
        static_assert(ChangeStreamBackend<Backend>,
                      "weir: change streams need a Backend that commits plans, reads heads and entries, and has an "
                      "Ownership");
    }

    [[nodiscard]] const std::string& ns() const { return port_->ns(); }
    [[nodiscard]] const Limits& limits() const { return port_->limits(); }
    [[nodiscard]] Call call() const { return port_->call(); }

    [[nodiscard]] PageGauge page(std::int64_t limit, std::optional<std::size_t> max_bytes = {}) const {
        return port_->page(limit, max_bytes);
    }

    /// Reads in this namespace, whatever the operation says.
    [[nodiscard]] ReadEntries::Result read(ReadEntries operation, const Call& bounds) const {
        operation.ns = ns();
        return port_->read(operation, bounds);
    }

    [[nodiscard]] ListHeads::Result list(ListHeads operation, const Call& bounds) const {
        operation.ns = ns();
        return port_->list(operation, bounds);
    }

    [[nodiscard]] std::optional<Head> head(Address address, const Call& bounds) const {
        return read({.address = std::move(address)}, bounds).head;
    }

    /// A head with its newest entry.
    [[nodiscard]] ReadEntries::Result newest(Address address, const Call& bounds) const {
        return read({.address = std::move(address), .from_seq = seq_max, .backwards = true, .page = page(1)}, bounds);
    }

    /// The engine's clock. Given the database's reading, it costs no statement.
    [[nodiscard]] Timestamp now(const Call& bounds, std::optional<Timestamp> of_database = {}) const {
        return port_->now(bounds, of_database);
    }

    void commit(Plan& plan, const Call& bounds) const { port_->commit(plan, bounds); }
    BatchReceipt commit(const Request& request) const { return port_->commit(request); }

    /// The backend's OwnershipPredicate.
    [[nodiscard]] bool owns(const StreamId& named, const StreamId& owner) const {
        return port_->owns({named.account, named.table, named.label}, {owner.account, owner.table, owner.label});
    }

private:
    class Way {
    public:
        Way() = default;
        Way(const Way&) = delete;
        Way& operator=(const Way&) = delete;
        virtual ~Way() = default;

        virtual const std::string& ns() const = 0;
        virtual const Limits& limits() const = 0;
        virtual Call call() const = 0;
        virtual PageGauge page(std::int64_t limit, std::optional<std::size_t> max_bytes) const = 0;
        virtual ReadEntries::Result read(const ReadEntries& operation, const Call& bounds) const = 0;
        virtual ListHeads::Result list(const ListHeads& operation, const Call& bounds) const = 0;
        virtual Timestamp now(const Call& bounds, std::optional<Timestamp> of_database) const = 0;
        virtual void commit(Plan& plan, const Call& bounds) const = 0;
        virtual BatchReceipt commit(const Request& request) const = 0;
        virtual bool owns(StreamIdentity named, StreamIdentity owner) const = 0;
    };

    template <class Backend>
    class WayTo final : public Way {
    public:
        explicit PortTo(detail::Port<Backend> access) : access_{std::move(access)} {}

        const std::string& ns() const override { return access_.ns; }
        const Limits& limits() const override { return access_.limits(); }
        Call call() const override { return access_.call(); }
        PageGauge page(std::int64_t limit, std::optional<std::size_t> max_bytes) const override {
            return access_.page(limit, max_bytes);
        }
        ReadEntries::Result read(const ReadEntries& operation, const Call& bounds) const override {
            return access_.perform(operation, bounds);
        }
        ListHeads::Result list(const ListHeads& operation, const Call& bounds) const override {
            return access_.perform(operation, bounds);
        }
        Timestamp now(const Call& bounds, std::optional<Timestamp> of_database) const override {
            return of_database && !access_.core->clock ? *of_database : access_.now(bounds);
        }
        void commit(Plan& plan, const Call& bounds) const override { access_.commit(plan, bounds); }
        BatchReceipt commit(const Request& request) const override { return commit_atomic(access_, request); }
        bool owns(StreamIdentity named, StreamIdentity owner) const override {
            return Backend::Ownership::owns(named, owner);
        }

    private:
        detail::Port<Backend> access_;
    };

    std::shared_ptr<const Way> port_;
};

}  // namespace detail
}  // namespace weir
