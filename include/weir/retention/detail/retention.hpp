#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weir/ledger/detail/basic_scope.hpp>
#include <weir/retention/detail/erase.hpp>
#include <weir/retention/detail/maintain.hpp>
#include <weir/retention/retention.hpp>

namespace weir {

template <class Backend>
Truncation Retention<Backend>::truncate(std::string_view stream, std::int64_t before_seq) const {
    return detail::truncate_stream(port_, stream, before_seq);
}

template <class Backend>
void Retention<Backend>::set_policy(const RetentionPolicy& policy) const {
    detail::store_setting(port_, detail::policy_address(policy.prefix), detail::pack(policy));
}

template <class Backend>
bool Retention<Backend>::remove_policy(std::string_view prefix) const {
    return detail::store_setting(port_, detail::policy_address(prefix), std::nullopt);
}

template <class Backend>
std::vector<RetentionPolicy> Retention<Backend>::policies() const {
    return detail::read_settings(port_, port_.call()).policies;
}

template <class Backend>
void Retention<Backend>::set_cap(const ByteCap& cap) const {
    detail::store_cap(port_, cap);
}

template <class Backend>
ByteCap Retention<Backend>::cap() const {
    return detail::read_settings(port_, port_.call()).cap;
}

template <class Backend>
std::optional<std::int64_t> Retention<Backend>::bytes_used() const {
    const std::optional<detail::Head> quota = port_.head(detail::quota_address(), port_.call());
    return quota ? std::optional{quota->bytes} : std::nullopt;
}

template <class Backend>
std::int64_t Retention<Backend>::size() const {
    return port_.perform(detail::TallyQuota{.ns = port_.ns, .needs_cap = false}).held;
}

template <class Backend>
std::optional<Timestamp> Retention<Backend>::maintained_at() const {
    return detail::LastTime::of(port_.head(detail::maintained_address(), port_.call()).value_or(detail::Head{}).state);
}

template <class Backend>
void Retention<Backend>::set_history(const HistoryPolicy& history) const {
    detail::store_setting(port_, detail::history_address(), detail::pack(history));
}

template <class Backend>
HistoryPolicy Retention<Backend>::history() const {
    return detail::read_settings(port_, port_.call()).history;
}

template <class Backend>
void Retention<Backend>::register_replica(std::string_view replica, std::optional<Duration> time_limit) const {
    detail::register_replica(port_, replica, time_limit, port_.call());
}

template <class Backend>
void Retention<Backend>::acknowledge(std::string_view replica, std::int64_t version) const {
    const Call call = port_.call();
    detail::position_after(port_, detail::number_all(port_, call, version), version, call);
    if (!detail::acknowledge_replica(port_, replica, version, call)) throw no_reader(Holder::replica, replica);
}

template <class Backend>
std::vector<Hold> Retention<Backend>::holds() const {
    return detail::list_holds(port_);
}

template <class Backend>
void Retention<Backend>::limit_hold(Holder holder, std::string_view name, std::optional<Duration> time_limit) const {
    if (!detail::limit_hold(port_, holder, name, time_limit)) throw no_reader(holder, name);
}

template <class Backend>
bool Retention<Backend>::drop_hold(Holder holder, std::string_view name) const {
    if (holder == Holder::group) return detail::limit_hold(port_, holder, name, Duration{0});
    const detail::Address hold = detail::hold_address(holder, name);
    const detail::Address contact = detail::replica_contact_address(name);
    bool existed = false;
    detail::Plan plan{.name = "retention_setting", .locks = {{contact}, {hold}}, .solo = true};
    plan.decide = [&](detail::Draft& draft) {
        existed = draft.at(hold).exists;
        draft.remove(contact);
        draft.remove(hold);
    };
    port_.commit(plan);
    return existed;
}

template <class Backend>
Maintenance Retention<Backend>::maintain(const Budget& budget) const {
    return detail::maintain(port_, budget);
}

template <class Backend>
Erased Retention<Backend>::erase_entry(std::string_view stream, std::int64_t seq) const {
    detail::require(seq >= 1, "seq must be at least 1");
    detail::ErasureJob job = detail::job_for(ErasureTarget::entry, detail::checked_stream(stream), false);
    job.notice.seq = seq;
    return detail::erase(port_, std::move(job));
}

template <class Backend>
Erased Retention<Backend>::erase_stream(std::string_view stream, const EraseOptions& options) const {
    return detail::erase(port_,
                         detail::job_for(ErasureTarget::stream, detail::checked_stream(stream), options.forget_name));
}

template <class Backend>
Erased Retention<Backend>::erase_document(std::string_view kind, std::string_view key,
                                          const EraseOptions& options) const {
    return detail::erase(
        port_, detail::job_for(ErasureTarget::document, detail::document_address(kind, key), options.forget_name));
}

template <class Backend>
Erased Retention<Backend>::erase_item(std::string_view table, const Json& key) const {
    return detail::erase(port_, detail::job_for_item(Tables{port_.erased()}.open(table), key, port_.limits()));
}

template <class Backend>
Erased Retention<Backend>::erase_namespace(const EraseOptions& options) const {
    return detail::erase(port_, {.notice = {.target = ErasureTarget::everything, .forget_names = options.forget_name}});
}

template <class Backend>
Error Retention<Backend>::no_reader(Holder holder, std::string_view name) {
    const std::string kind{detail::hold_kind(holder)};
    return Error{Errc::not_found, "there is no such " + kind, {{kind, std::string{name}}}};
}

}  // namespace weir
