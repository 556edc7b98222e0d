#pragma once

// What the compiled library holds for one backend. Include it first.

// The library emits each function that the headers would define. They stay weak, so that a program may link the
// libraries of both backends, and units that use the headers alone.
// Of a constructor or destructor that is only marked as used, clang leaves out the form that programs call.
// clang-tidy would take a weak definition in a header for a mistake.
#if defined(__clang__) && !defined(__clang_analyzer__)
#define WEIR_INLINE [[gnu::weak]]
#else
#define WEIR_INLINE [[gnu::used]] inline
#endif

#include <weir/aggregates.hpp>
#include <weir/async.hpp>
#include <weir/capture.hpp>
#include <weir/changes.hpp>
#include <weir/codecs.hpp>
#include <weir/consumers.hpp>
#include <weir/dynamodb.hpp>
#include <weir/json_forms.hpp>
#include <weir/ledger.hpp>
#include <weir/replication.hpp>
#include <weir/retention.hpp>
#include <weir/schedule.hpp>
#include <weir/secret_gate.hpp>
#include <weir/sync_protocol.hpp>
#include <weir/tags.hpp>
#include <weir/verify.hpp>

/// These two go inside namespace weir, with WEIR_BACKEND defined.
#define WEIR_INSTANTIATE_OPERATION(Operation) \
    template detail::Operation::Result WEIR_BACKEND::perform(const detail::Operation&, const Call&);

#define WEIR_INSTANTIATE_ENGINE                                                                                \
    WEIR_FOR_EACH_OPERATION(WEIR_INSTANTIATE_OPERATION)                                                        \
    template class BasicScope<WEIR_BACKEND>;                                                                   \
    template class Feed<WEIR_BACKEND>;                                                                         \
    template class BasicTagIndex<WEIR_BACKEND>;                                                                \
    template class Exporter<WEIR_BACKEND>;                                                                     \
    template class Replica<WEIR_BACKEND>;                                                                      \
    template class Site<WEIR_BACKEND>;                                                                         \
    template class SyncHandler<WEIR_BACKEND>;                                                                  \
    template class Retention<WEIR_BACKEND>;                                                                    \
    template class JsonForms<WEIR_BACKEND>;                                                                    \
    namespace detail {                                                                                         \
    template struct Port<WEIR_BACKEND>;                                                                        \
    template TablePort table_port(const Port<WEIR_BACKEND>&);                                                  \
    template BatchReceipt commit_whole(const Port<WEIR_BACKEND>&, const BatchParts&);                          \
    template std::vector<Outcome<MemberReceipt>> commit_apart(const Port<WEIR_BACKEND>&, const BatchParts&);   \
    template bool look_until_found(const Port<WEIR_BACKEND>&, const WaitOptions&, const Interest&,             \
                                   const std::function<Look()>&);                                              \
    template SyncReport sync_ports(const Port<WEIR_BACKEND>&, const Port<WEIR_BACKEND>&, const SyncOptions&);  \
    template SyncReport push_port(const Port<WEIR_BACKEND>&, const SyncRemote&, const SyncOptions&);           \
    template SyncReport pull_port(const SyncRemote&, const Port<WEIR_BACKEND>&, const SyncOptions&);           \
    template VerifyReport verify_namespace(const Port<WEIR_BACKEND>&, const VerifyOptions&);                   \
    template VerifyReport verify_all(Port<WEIR_BACKEND>, const PagedView<std::string>&, const VerifyOptions&); \
    }
