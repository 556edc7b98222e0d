#pragma once

#include <weir/ledger/request.hpp>

namespace weir::detail {

/// Reads a head's state as its owner would. Throws an Error if that fails.
inline void read_state(const Address& address, const Head& head) {
    ByteReader in{head.state, "the stored state"};
    switch (address.space) {
        case Space::quota:
            if (!in.done()) in.number();
            break;
        case Space::receipt:
            if (in.number() != ReceiptKeeper::format || in.text().empty() || !head.expires_at) in.fail();
            ReceiptKeeper::receipts_in(in);
            break;
        case Space::lease:
            if (in.number() != lease_format) in.fail();
            in.text();
            if (in.number() < 1) in.fail();
            in.number();
            break;
        case Space::stream:
            for (std::int64_t last = 0; !in.done();) {
                const SeqRange hole{in.number(), in.number()};
                if (hole.first <= last || hole.last < hole.first || hole.last > head.seq) in.fail();
                last = hole.last;
            }
            break;
        default:
            break;
    }
}

}  // namespace weir::detail
