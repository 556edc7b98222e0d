#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <weir/changes/detail/expressions.hpp>
#include <weir/dynamodb/detail/attributes.hpp>
#include <weir/dynamodb/detail/tokens.hpp>

namespace weir::detail::dynamo {

/// A request's `#name` and `:value` placeholders, each of which must be used.
class Placeholders {
public:
    /// Each use counts, for a short expression could otherwise multiply a large value.
    static constexpr std::size_t used_bytes_max = std::size_t{4} << 20U;

    explicit Placeholders(const Members& request) {
        read(request, "ExpressionAttributeNames", '#', [](const Json& name) {
            if (text_of(name).empty()) throw validation("Empty attribute name");
            if (text_of(name).size() > 65'535) throw validation("Attribute name is too large");
            return value_term(name);
        });
        read(request, "ExpressionAttributeValues", ':', [](const Json& typed) { return term_from_wire(typed); });
    }

    /// The value, or the name as a string. Null if it is not defined.
    TermPtr use(std::string_view placeholder) {
        const auto found = defined_.find(placeholder);
        if (found == defined_.end()) return nullptr;
        found->second.is_used = true;
        used_bytes_ += found->second.bytes;
        if (used_bytes_ > used_bytes_max) {
            throw validation("Expression size has exceeded the maximum allowed size with its placeholders filled in");
        }
        return found->second.term;
    }

    [[nodiscard]] std::size_t used_bytes() const { return used_bytes_; }

    void require_all_used() const {
        for (const char sigil : {'#', ':'}) {
            std::string unused;
            for (const auto& [key, entry] : defined_) {
                if (!entry.is_used && key.front() == sigil) unused += (unused.empty() ? "" : ", ") + key;
            }
            if (unused.empty()) continue;
            throw validation(fmt::format("Value provided in ExpressionAttribute{} unused in expressions: keys: {{{}}}",
                                         sigil == '#' ? "Names" : "Values", cut_text(unused, 1'024)));
        }
    }

private:
    struct Entry {
        TermPtr term{};
        std::size_t bytes = 0;
        bool is_used = false;
    };

    void read(const Members& request, const std::string& member, char sigil, TermPtr (*term_of)(const Json&)) {
        const Json* given = request.find(member);
        if (given == nullptr) return;
        if (map_of(*given).empty()) throw validation(member + " must not be empty");
        for (const auto& [key, content] : map_of(*given)) {
            if (key.size() > 255) {
                throw validation(fmt::format(
                    "{} contains invalid key: The expression attribute map contains a key that is too long; "
                    "size of key: {}",
                    member, key.size()));
            }
            if (!is_placeholder(key, sigil)) {
                throw validation(fmt::format(R"({} contains invalid key: Syntax error; key: "{}")", member, key));
            }
            try {
                const TermPtr term = term_of(content);
                defined_[key] = {term, value_size(term->value)};
            } catch (const Fault& fault) {
                if (fault.code() != "ValidationException") throw;
                throw validation(fmt::format("{} contains invalid value: {} for key {}", member, fault.what(), key));
            }
        }
    }

    std::map<std::string, Entry, std::less<>> defined_;
    std::size_t used_bytes_ = 0;
};

}  // namespace weir::detail::dynamo
