#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <weir/storage/stored_state.hpp>
#include <weir/storage/user_tables.hpp>

namespace weir::detail::user {

inline constexpr auto column_form = stored::fields(
    &Column::name, stored::member(&Column::type, stored::up_to(Type::other)), &Column::native, &Column::key);

struct CapturedTable {
    std::string name{};  ///< As the records have it.
    std::string id{};    ///< The Catalogue's.
    std::string tap{};
    std::vector<std::string> exclude{};
    std::vector<std::size_t> exclude_places{};  ///< Where they were when the triggers were made.
    bool old_image = true;
    bool new_image = true;
    std::int64_t shape = 0;
    std::string stream{};  ///< The one that got its shape.
    Fingerprint fingerprint{};
    std::string gap{};  ///< The reason of a gap that is noted, and not mended yet.
    bool copying = false;
    std::string copy_after{};  ///< Packed keys. Rows above `copy_until` came after the triggers.
    std::string copy_until{};

    static constexpr auto form = stored::fields(
        &CapturedTable::name, &CapturedTable::id, &CapturedTable::tap,
        stored::member(&CapturedTable::exclude, stored::counted(stored::plain)),
        stored::member(&CapturedTable::exclude_places, stored::counted(stored::plain)), &CapturedTable::old_image,
        &CapturedTable::new_image, &CapturedTable::shape, &CapturedTable::stream,
        stored::member(&CapturedTable::fingerprint,
                       stored::fields(&Fingerprint::definition, &Fingerprint::storage, &Fingerprint::attributes)),
        &CapturedTable::gap, &CapturedTable::copying, &CapturedTable::copy_after, &CapturedTable::copy_until);
};

/// All that is captured in one namespace.
struct CaptureState {
    std::int64_t staging = 0;  ///< Stored beside it.
    std::string stream{};      ///< Empty for the site's own.
    std::int64_t unit = 0;     ///< As in `Staging::take`.
    bool half_told = false;    ///< The stream's last entry does not end its transaction.
    std::int64_t taps = 0;     ///< How many were ever made.
    std::vector<CapturedTable> tables{};
    std::map<std::int64_t, Image> images{};  ///< By shape.

    static constexpr auto layout = stored::layout(
        capture_format, "the list of captured tables", &CaptureState::stream, &CaptureState::unit,
        &CaptureState::half_told, &CaptureState::taps,
        stored::member(&CaptureState::tables, stored::counted(CapturedTable::form)),
        stored::member(
            &CaptureState::images,
            stored::counted(stored::fields(&Image::table, stored::member(&Image::columns, stored::counted(column_form)),
                                           &Image::old_image, &Image::new_image, &Image::has_gap))));

    static CaptureState of(const Registered& row) {
        const CaptureState empty{.staging = row.staging};
        return row.state.empty() ? empty : layout.unpack(row.state, empty);
    }

    /// Its `staging` is 0 if nothing was ever captured there.
    static CaptureState read(const Tables& tables, std::string_view ns) {
        const std::vector<Registered> found = tables.staging.registered(ns);
        return found.empty() ? CaptureState{} : of(found.front());
    }

    [[nodiscard]] CapturedTable* find(const Tables& in, const std::string& name) {
        const std::string id = in.catalogue.identify(name);
        for (CapturedTable& table : tables) {
            if (table.id == id || table.name == name) return &table;
        }
        return nullptr;
    }

    [[nodiscard]] CapturedTable* with_shape(std::int64_t shape) {
        for (CapturedTable& table : tables) {
            if (table.shape == shape) return &table;
        }
        return nullptr;
    }
};

}  // namespace weir::detail::user
