#pragma once

#include <weir/backends/postgres/native.hpp>

namespace weir::detail::postgres {

/// Hears the warnings of a lent session while it lives, and passes them on. libpq does not give a receiver's argument
/// back, so a session with a receiver of its own is left alone.
class Eavesdropper {
public:
    Eavesdropper(PGconn* connection, PQnoticeReceiver default_receiver)
        : connection_{connection},
          default_receiver_{default_receiver},
          listening_{PQsetNoticeReceiver(connection, nullptr, nullptr) == default_receiver} {
        if (listening_) PQsetNoticeReceiver(connection_, &receive, this);
    }
    Eavesdropper(const Eavesdropper&) = delete;
    Eavesdropper& operator=(const Eavesdropper&) = delete;
    ~Eavesdropper() {
        if (listening_) PQsetNoticeReceiver(connection_, default_receiver_, nullptr);
    }

    [[nodiscard]] bool listening() const { return listening_; }
    [[nodiscard]] bool heard_doubt() const { return heard_doubt_; }

private:
    static void receive(void* self, const PGresult* notice) {
        auto& eavesdropper = *static_cast<Eavesdropper*>(self);
        eavesdropper.heard_doubt_ = eavesdropper.heard_doubt_ || casts_doubt(notice);
        eavesdropper.default_receiver_(nullptr, notice);
    }

    PGconn* connection_;
    PQnoticeReceiver default_receiver_;
    bool listening_;
    bool heard_doubt_ = false;
};

}  // namespace weir::detail::postgres
