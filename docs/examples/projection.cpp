// A projection: a consumer group keeps a SQL table of balances, exactly once, and a writer reads its own writes.

#include <soci/soci.h>

#include <chrono>
#include <iostream>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include <weir/consumers.hpp>
#include <weir/sqlite.hpp>

using namespace std::chrono_literals;
using Bank = weir::Scope<weir::Sqlite>;

long long project_and_read(const Bank& bank, soci::session& reader) {
    // [project]
    const auto group = weir::ConsumerGroups{bank}.create("balances", {.filter = {.prefix = "account-"}});

    weir::Consumer member{bank, "balances", [](const weir::Delivery& entry, soci::session& sql) {
                              const long long amount = entry.record().at("amount");
                              sql << "insert into balances values (:account, :amount) on conflict (account) "
                                     "do update set balance = balances.balance + excluded.balance",
                                  soci::use(entry.stream), soci::use(amount);
                          }};
    const std::jthread worker{[&](const std::stop_token& stop) { member.run(stop); }};

    bank.append("account-7", {{"amount", 50}});
    const weir::Receipt receipt = bank.append("account-7", {{"amount", -8}});
    long long balance = 0;
    if (group.wait_for("account-7", receipt.seq, {.timeout = 30s})) {
        reader << "select balance from balances where account = 'account-7'", soci::into(balance);  // 42
    }
    // [/project]
    return balance;
}

std::size_t follow_account(const Bank& bank, const std::stop_token& stop) {
    // [follow]
    const auto page = weir::follow(bank, "account-7", {.after = 1}, {.timeout = 30s, .stop = stop});
    // [/follow]
    return page.entries.size();
}

/// Returns how many entries were replayed.
int mail_with_dead_letters(const Bank& bank) {
    const auto group = weir::ConsumerGroups{bank}.create("mail");
    bool server_is_up = false;
    int replays = 0;
    const auto send = [&](std::span<const weir::Delivery> batch) {
        if (!server_is_up) throw std::runtime_error{"the mail server is down"};
        for (const weir::Delivery& entry : batch) replays += entry.replayed ? 1 : 0;
    };
    // [failures]
    weir::Consumer mailer{bank, "mail", send, {.retry = {.attempts = 3, .then = weir::OnFailure::dead_letter}}};
    while (group.status().lag > 0) std::this_thread::sleep_for(mailer.step().next_step_in);

    for (const weir::Failure& failure : group.failures()) {
        std::cout << failure.stream << " " << failure.seq << ": " << failure.error.message << "\n";
        group.retry(failure.id);
    }
    // [/failures]
    server_is_up = true;
    while (group.status().dead_letters > 0) std::this_thread::sleep_for(mailer.step().next_step_in);
    return replays;
}

int count_in_every_branch(const weir::StreamEngine<weir::Sqlite>& engine) {
    const std::vector<std::string> tenants{"north", "south", "west"};
    for (const std::string& tenant : tenants) engine.scope(tenant).append("account-1", 1);
    std::stop_source stop;
    int counted = 0;
    const auto count = [&](const weir::Delivery&) {
        if (++counted == 3) stop.request_stop();
    };
    // [together]
    std::vector<weir::Consumer> members;
    for (const std::string& tenant : tenants) {
        weir::ConsumerGroups{engine.scope(tenant)}.create("counts");
        members.emplace_back(engine.scope(tenant), "counts", count);
    }
    weir::run_together(members, stop.get_token());
    // [/together]
    return counted;
}

int main() {
    const weir::StreamEngine<weir::Sqlite> engine{{.path = "bank.db"}};
    soci::session sql{*soci::factory_sqlite3(), "db=bank.db timeout=30"};
    sql << "create table balances (account text primary key, balance bigint)";
    const Bank bank = engine.scope("bank");
    const long long balance = project_and_read(bank, sql);
    std::cout << "balance " << balance << "\n";
    if (count_in_every_branch(engine) != 3) return 1;
    return balance == 42 && follow_account(bank, {}) == 1 && mail_with_dead_letters(bank) == 2 ? 0 : 1;
}
