#pragma once

#include <range/v3/view/interface.hpp>
#include <range/v3/view/take.hpp>

#include <cstddef>
#include <functional>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

namespace weir {

/// A lazy input view that holds one page at a time. A page is fetched when an element, or the end, is asked for:
/// never by an increment. Each `begin()` starts again. No snapshot is held between pages.
template <class Value>
class PagedView : public ranges::view_interface<PagedView<Value>> {
public:
    /// Fills the next page, which may be empty, and says whether another may follow.
    using Fetch = std::function<bool(std::vector<Value>&)>;

    /// Copies share their position. A reference lasts until the next page is fetched.
    class Iterator {
    public:
        using iterator_category = std::input_iterator_tag;
        using value_type = Value;
        using difference_type = std::ptrdiff_t;

        Iterator() = default;
        explicit Iterator(Fetch fetch) : state_{std::make_shared<State>(State{.fetch = std::move(fetch)})} {}

        Value& operator*() const {
            settle();
            return state_->page.at(state_->index);
        }
        Value* operator->() const { return &**this; }
        Iterator& operator++() {
            ++state_->index;
            return *this;
        }
        void operator++(int) { ++*this; }
        bool operator==(std::default_sentinel_t /*end*/) const { return !settle(); }

    private:
        struct State {
            Fetch fetch{};
            std::vector<Value> page{};
            std::size_t index = 0;
            bool more = true;
        };

        /// Fetches until the position is on an element. False at the end.
        bool settle() const {
            State& state = *state_;
            while (state.index >= state.page.size() && state.more) {
                state.index -= state.page.size();
                state.page.clear();
                state.more = state.fetch(state.page);
            }
            return state.index < state.page.size();
        }

        std::shared_ptr<State> state_;
    };

    /// An empty view.
    PagedView() = default;
    /// Each iteration works on its own copy of `fetch`.
    explicit PagedView(Fetch fetch) : fetch_{std::move(fetch)} {}

    /// Fetches nothing. Using the iterator throws what the read of a page throws.
    [[nodiscard]] Iterator begin() const { return Iterator{fetch_}; }
    /// Comparing an iterator with it may fetch a page.
    [[nodiscard]] std::default_sentinel_t end() const { return {}; }

private:
    Fetch fetch_ = [](std::vector<Value>&) { return false; };
};

}  // namespace weir
