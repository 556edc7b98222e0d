#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <weir/changes/detail/item_member.hpp>
#include <weir/ledger/detail/bound_backend.hpp>

// Changes to a table's settings. Each takes the version of the revision that will hold it.

namespace weir::detail {

inline constexpr std::size_t global_indexes_max = 20;
inline constexpr std::size_t local_indexes_max = 5;
inline constexpr std::size_t included_attributes_max = 100;
inline constexpr std::size_t table_tags_max = 50;

inline void validate_attribute_name(const std::string& name) {
    require(!name.empty(), "an attribute's name is empty");
    validate_name(name, "attribute's name", 255);
}

inline void validate_index(const TableSettings& settings, const IndexSchema& index) try {
    require(is_table_name(index.name), "an index's name is 3 to 255 of A-Z a-z 0-9 _ . -");
    validate_key_schema(index.keys);
    require(index.projection <= IndexProjection::include, "the index's projection is unknown");
    require(index.included.empty() == (index.projection != IndexProjection::include),
            "an index lists included attributes if, and only if, its projection is include");
    for (const std::string& name : index.included) validate_attribute_name(name);
    require(std::set(index.included.begin(), index.included.end()).size() == index.included.size(),
            "an index includes an attribute twice");
    require(!index.local || (settings.keys.sort && index.keys.sort && index.keys.partition == settings.keys.partition),
            "a local index has its table's partition key, and both have a sort key");
    std::vector<KeyAttribute> known = key_attributes(settings.keys);
    std::size_t included = index.included.size();
    for (const StoredIndex& other : settings.indexes) {
        for (const KeyAttribute& key : key_attributes(other.schema.keys)) known.push_back(key);
        included += other.schema.included.size();
    }
    require_within(included, included_attributes_max, "included attributes in a table's indexes");
    for (const KeyAttribute& key : key_attributes(index.keys)) {
        const auto clashes = [&](const KeyAttribute& other) { return other.name == key.name && other != key; };
        const auto other = std::find_if(known.begin(), known.end(), clashes);
        if (other == known.end()) continue;
        throw Error{Errc::invalid_argument,
                    fmt::format("the key attribute '{}' is {} in another key: give it that KeyType here too", key.name,
                                type_in_words(other->type))};
    }
} catch (const Error& error) {
    throw error.with("rule", "index_schema");
}

inline void add_index_to(TableSettings& settings, const IndexSchema& index, std::int64_t version) {
    if (settings.find(index.name) != nullptr) {
        throw Error{Errc::already_exists, fmt::format("the index '{}' exists", index.name), {{"index", index.name}}};
    }
    validate_index(settings, index);
    const auto is_alike = [&](const StoredIndex& other) { return other.schema.local == index.local; };
    const auto alike = std::count_if(settings.indexes.begin(), settings.indexes.end(), is_alike);
    require_rule_within("index_count", static_cast<std::size_t>(alike) + 1,
                        index.local ? local_indexes_max : global_indexes_max,
                        index.local ? "local indexes in a table" : "global indexes in a table");
    settings.indexes.push_back({++settings.last_number, version, index});
    settings.reindexed_in = version;
}

inline const StoredIndex& index_named(const TableSettings& settings, std::string_view name) {
    if (const StoredIndex* index = settings.find(name)) return *index;
    const std::string shown{is_table_name(name) ? name : ""};
    throw broken_rule("no_index", fmt::format("the table has no index '{}'", shown)).with("index", shown);
}

inline void drop_index_from(TableSettings& settings, std::string_view name, std::int64_t version) {
    const std::int64_t number = index_named(settings, name).number;
    std::erase_if(settings.indexes, [&](const StoredIndex& index) { return index.number == number; });
    settings.reindexed_in = version;
}

inline void set_expiry_of(TableSettings& settings, const std::optional<std::string>& attribute, std::int64_t version) {
    if (attribute == settings.time_to_live()) return;
    settings.expiry.reset();
    settings.reindexed_in = version;
    if (!attribute) return;
    validate_attribute_name(*attribute);
    settings.expiry = {++settings.last_number, version, expiry_schema(*attribute)};
}

inline void change_tags_of(TableSettings& settings, const TableTags& set, const std::vector<std::string>& remove) {
    const auto fits = [](const std::string& text, std::ptrdiff_t characters_max) {
        const auto starts_one = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; };
        return is_utf8(text) && std::count_if(text.begin(), text.end(), starts_one) <= characters_max;
    };
    for (const std::string& name : remove) settings.tags.erase(name);
    for (const auto& [name, value] : set) {
        require_rule(!name.empty() && fits(name, 128) && fits(value, 256), "tags",
                     "a tag is UTF-8, with a name of 1 to 128 characters and a value of up to 256");
        settings.tags[name] = value;
    }
    require_rule_within("tags", settings.tags.size(), table_tags_max, "tags on a table");
}

inline TableSettings first_settings(const KeySchema& keys, const TableOptions& options) {
    TableSettings settings = TableSettings::of(keys);
    settings.metadata = options.metadata;
    for (const IndexSchema& index : options.indexes) {
        require_rule(settings.find(index.name) == nullptr, "index_schema", "two indexes have one name");
        add_index_to(settings, index, 1);
    }
    set_expiry_of(settings, options.time_to_live, 1);
    change_tags_of(settings, options.tags, {});
    return settings;
}

/// Stores a table's next revision, after the writes in progress. `change` gets the settings and that version.
inline void revise_table(const AnyPort& port, const TableDefinition& table,
                         const std::function<void(TableSettings&, std::int64_t)>& change) {
    const Address address = table_address(table.name);
    Plan plan{.name = "update_table", .locks = {{address, LockMode::exclusive, true}}, .solo = true};
    plan.decide = [&](Draft& draft) {
        const Slot& slot = writable_table(draft, address, table.id);
        const EntryHeader header = next_revision(slot.last, draft.now());
        TableSettings settings = *settings_in(table, *slot.last_content);
        change(settings, header.version);
        draft.append(address, header, draft.keep(table_revision(table, settings, port.limits())));
    };
    port.commit(plan, port.call());
}

}  // namespace weir::detail
